const lists = [...page.querySelectorAll(".eb-items")].map((section) => new List(section));
const listOf = (element) => lists.find((list) => list.section.contains(element));
const tools = document.getElementById("eb-tools").content.firstElementChild;
const toolsBelow = tools.cloneNode(true); // on a phone, an item is many screens long
toolsBelow.classList.add("eb-below");

// Makes the page match the address, and gives the element that it names.
function apply(kept) {
  const { place, choices } = parse(location.hash);
  const target = document.getElementById(place);
  const open = target?.matches(".eb-item") ? target : null;
  for (const item of page.querySelectorAll(".eb-item[open]")) item.open = item === open;
  for (const list of lists) list.show(choices, open ?? kept);
  if (open) {
    open.open = true;
    open.querySelector(".eb-evidence").prepend(tools);
    open.querySelector(".eb-evidence").append(toolsBelow);
    for (const button of open.querySelectorAll("[data-step]")) button.disabled = !neighbour(button);
  }
  const unknown = document.getElementById("eb-unknown");
  unknown.hidden = Boolean(target) || !place.startsWith("item-");
  highlight(open, listOf(open)?.words);
  return unknown.hidden ? target : unknown;
}

function neighbour(button) {
  const { found } = listOf(button);
  return found[found.indexOf(button.closest(".eb-item")) + Number(button.dataset.step)];
}

function reveal(target) {
  if (!target) return;
  if (target.id === "pytest") target.open = true;
  target.scrollIntoView();
  focusOn(target);
}

function focusOn(target) {
  if (!target.matches(".eb-item")) target.tabIndex = -1;
  (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
}

function choose(list, changes, { place = list.section.id, ...how } = {}) {
  const { choices } = parse(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value) choices.set(list.key(name), value);
    else choices.delete(list.key(name));
  }
  record({ place, choices }, how);
}

function toggle(item) {
  const row = item.firstElementChild;
  const before = row.getBoundingClientRect().top;
  choose(listOf(item), {}, item.open ? {} : { place: item.id });
  apply(item);
  // Another item may have closed above it. An open item's row sticks to the top of the window, so
  // only the item itself tells where it is.
  scrollBy(0, item.getBoundingClientRect().top + item.clientTop - before);
}

// A link to a section keeps the filters. One with filters of its own, or to an item, starts afresh.
function follow(link) {
  const wanted = parse(link.hash);
  const plain = !String(wanted.choices) && !wanted.place.startsWith("item-");
  record(plain ? { ...parse(location.hash), place: wanted.place } : wanted);
  reveal(apply());
}

function step(button) {
  const list = listOf(button);
  const next = neighbour(button);
  if (!next) return;
  choose(list, {}, { place: next.id });
  reveal(apply());
  if (!button.disabled) button.focus({ preventScroll: true });
}

function sort(button) {
  const { sort: key, order } = button.dataset;
  choose(listOf(button), { sort: { ascending: `-${key}`, descending: "" }[order] ?? key });
  apply();
}

function showAll(button) {
  const list = listOf(button);
  const first = list.found.find((item) => item.hidden);
  const top = scrollY;
  choose(list, { rows: "all" }, { place: parse(location.hash).place, replace: true });
  apply();
  first.firstElementChild.focus({ preventScroll: true });
  scrollTo(0, top);
}

function clear(button) {
  const list = listOf(button);
  choose(list, Object.fromEntries(FILTERS.map((name) => [name, ""])));
  reveal(apply());
}

const CLICKS = {
  "a[href^='#']": follow,
  ".eb-row": (row) => toggle(row.parentElement),
  "[data-step]": step,
  "[data-sort]": sort,
  "[data-more]": showAll,
  "[data-clear]": clear,
  "[data-copy=link]": (button) => copy(button, location.href),
  "[data-copy=command]": (button) => copy(button, button.previousElementSibling.textContent),
};

// On the way down, because pytest-html redraws a row of its table as it is clicked.
addEventListener(
  "click",
  (event) => {
    for (const [selector, act] of Object.entries(CLICKS)) {
      const element = event.target.closest?.(selector);
      const newTab = event.ctrlKey || event.metaKey || event.shiftKey;
      if (!element || (element.href && newTab)) continue;
      event.preventDefault();
      event.stopPropagation();
      return act(element);
    }
  },
  { capture: true },
);

for (const list of lists) {
  const changed = ({ target: { name, value } }) => {
    if (value === (parse(location.hash).choices.get(list.key(name)) ?? "")) return;
    // A search is one step back, however many keys it took.
    const typing = name === "text" ? list.key(name) : null;
    choose(list, { [name]: value }, { typing, replace: typing && history.state?.typing === typing });
    apply();
  };
  for (const event of ["input", "change"]) list.form.addEventListener(event, changed);
  list.form.addEventListener("submit", (event) => event.preventDefault());
}

// The browser scrolls back to where an entry was left, but a new one has no such place.
function arrive() {
  const target = apply();
  const top = history.state?.top;
  if (!history.state) reveal(target);
  else if (!document.activeElement.closest("form")) focusOn(target ?? page);
  if (top !== undefined) requestAnimationFrame(() => scrollTo(0, top));
  history.replaceState({}, "");
}
addEventListener("popstate", arrive);
page.classList.remove("eb-loading");
arrive();
