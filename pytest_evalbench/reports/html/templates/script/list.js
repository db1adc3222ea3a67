const FIRST_ROWS = 20;
const FILTERS = ["text", "show", "status", "topic"];
const collator = new Intl.Collator("en", { numeric: true });

// The prompts, answers and ids, without our headings or the note in a shortened text.
const dataNodes = (item) =>
  [...item.querySelectorAll("pre:not(.eb-own), pre mark, .eb-data")]
    .flatMap((holder) => [...holder.childNodes])
    .filter((node) => node.nodeType === Node.TEXT_NODE);

// Keyboards and word processors give other quotation marks than models do.
const plain = (text) => text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s/g, " ");

// The words of a search, and its phrases in quotes.
const termsOf = (search) =>
  [...plain(search).toLowerCase().matchAll(/"([^"]+)"|[^ "]+/g)].map(([word, phrase]) => phrase ?? word);

// One benchmark's items, filtered and sorted as the address says.
class List {
  #texts = new Map();
  #order = "";
  #exact;
  constructor(section) {
    this.section = section;
    this.form = section.querySelector("form");
    this.rows = section.querySelector(".eb-rows");
    this.items = [...this.rows.children];
    this.caption = section.querySelector(".eb-caption");
    this.usualOrder = this.caption.textContent;
  }

  key(name) {
    return `${this.section.dataset.name}.${name}`;
  }

  // `kept` stays in sight even where the filters or the first rows would leave it out.
  show(choices, kept) {
    const chosen = (name) => choices.get(this.key(name)) ?? "";
    const [text, show, status, topic] = FILTERS.map((name) => this.#set(name, chosen(name)));
    const { aside } = this.section.dataset;
    this.words = termsOf(text);
    this.#sort(chosen("sort"), text.trim());
    this.#describe({ text, show, status, topic });
    const searched = [...this.rows.children].filter((item) =>
      this.words.every((word) => this.#text(item).includes(word)),
    );
    const fitting = ({ show, status, topic }) =>
      searched.filter(
        ({ dataset }) =>
          (status ? dataset.status === status : dataset.status !== aside) &&
          (!topic || dataset.topic === topic) &&
          (!show || dataset.moves.includes(show)),
      );
    this.found = fitting({ show, status, topic });
    this.#count((name, value) => fitting({ show, status, topic, [name]: value }).length);
    this.section.querySelector(".eb-none").hidden = this.found.length > 0;
    const most = chosen("rows") ? Infinity : Math.max(FIRST_ROWS, this.found.indexOf(kept) + 1);
    const shown = new Set(this.found.slice(0, most));
    for (const item of this.items) item.hidden = !shown.has(item) && item !== kept;

    const count = this.found.length;
    const more = this.section.querySelector("[data-more]");
    more.hidden = shown.size === count;
    more.textContent = `Show all ${count}`;
    this.section.querySelector("[data-clear]").hidden = !(text || show || status || topic);
    this.section.querySelector("output").value =
      `${count} of ${this.items.length}` + (more.hidden ? "" : `, the first ${shown.size} shown`);
  }

  // Names the filters and the order, since a printout has no fields.
  #describe({ text, show, status, topic }) {
    const filters = [show.replace("_", " "), status, topic && `topic ${topic}`, text && `search “${text}”`];
    const only = filters.filter(Boolean).join(", ");
    const { sort, order } = this.section.querySelector("[data-order$=ing]")?.dataset ?? {};
    this.caption.textContent = (only && `Only: ${only}. `) + (sort ? `By ${sort}, ${order}.` : this.usualOrder);
  }

  // Each choice says how many items it would leave, given the search and the other filters.
  #count(itemsWith) {
    for (const count of this.form.querySelectorAll(".eb-moves small")) {
      count.textContent = itemsWith("show", count.previousElementSibling.value);
    }
    for (const option of this.form.querySelectorAll("option[data-label]")) {
      option.text = `${option.dataset.label} (${itemsWith(option.parentElement.name, option.value)})`;
    }
  }

  // Gives back what the field then holds, so that no filter is applied without being shown.
  #set(name, value) {
    const field = this.form.elements[name];
    if (!field) return "";
    if (field instanceof RadioNodeList) {
      ([...field].find((radio) => radio.value === value) ?? field[0]).checked = true;
    } else if (field.value !== value) {
      field.value = value;
      if (field.selectedIndex < 0) field.value = "";
    }
    return field.value;
  }

  #text(item) {
    if (!this.#texts.has(item)) {
      this.#texts.set(item, dataNodes(item).map((node) => plain(node.data)).join("\n").toLowerCase());
    }
    return this.#texts.get(item);
  }

  // An item whose id is the whole search comes first.
  #sort(order, search) {
    const ids = (item) => [...item.querySelectorAll("[data-key=id], [data-node]")].map((id) => id.textContent);
    const exact = search ? this.items.find((item) => ids(item).includes(search)) : undefined;
    if (order === this.#order && exact === this.#exact) return;
    [this.#order, this.#exact] = [order, exact];
    const sign = order.startsWith("-") ? -1 : 1;
    let key;
    for (const { dataset } of this.section.querySelectorAll("[data-sort]")) {
      const active = dataset.sort === order.replace(/^-/, "");
      if (active) key = dataset.sort;
      dataset.order = active ? (sign > 0 ? "ascending" : "descending") : "";
    }
    const byText = (a, b) => sign * collator.compare(a.textContent, b.textContent);
    // An item without a number comes last in both directions.
    const byNumber = ({ dataset: { value: a } }, { dataset: { value: b } }) =>
      a && b ? sign * (a - b) : !a - !b;
    const cells = key && this.items.map((item) => item.querySelector(`[data-key=${key}]`));
    const sorted = cells?.sort(key === "id" ? byText : byNumber);
    this.rows.append(...(sorted?.map((cell) => cell.closest(".eb-item")) ?? this.items));
    if (exact) this.rows.prepend(exact);
  }
}

function highlight(item, words) {
  const ranges = [];
  for (const node of item && words.length ? dataNodes(item) : []) {
    const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
    for (const { index, 0: found } of plain(node.data).matchAll(new RegExp(pattern, "gi"))) {
      const ends = { startOffset: index, endOffset: index + found.length };
      ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
    }
  }
  CSS.highlights?.set("eb-found", ranges.reduce((all, each) => all.add(each), new Highlight()));
}
