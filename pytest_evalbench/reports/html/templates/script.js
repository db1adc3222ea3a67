(() => {
  const page = document.getElementById("evalbench");

  // pytest-html puts its own heading and environment first; the verdict belongs there.
  document.body.prepend(page);
  document.getElementById("title")?.setAttribute("hidden", "");
  document.title = page.querySelector("h1").textContent;

  function show(item, open) {
    item.rows[1].hidden = !open;
    item.querySelector("button").setAttribute("aria-expanded", open);
  }

  function sort(table, header) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const cell = (item) => item.rows[0].cells[header.cellIndex];
    const texts = new Intl.Collator("en", { numeric: true });
    const byText = (a, b) => sign * texts.compare(a.textContent, b.textContent);
    // An item without a number comes last in both directions.
    const byNumber = ({ dataset: { value: a } }, { dataset: { value: b } }) =>
      a && b ? sign * (a - b) : !a - !b;
    const order = header.classList.contains("eb-number") ? byNumber : byText;
    table.append(...[...table.tBodies].sort((a, b) => order(cell(a), cell(b))));
  }

  function filter(section) {
    const wanted = (name) => section.querySelector(`[name=${name}]`)?.value ?? "";
    const text = wanted("text").toLowerCase();
    const chosen = ["status", "topic"].map((key) => [key, wanted(key)]).filter(([, value]) => value);
    const items = [...section.querySelector("table").tBodies];
    for (const item of items) {
      item.hidden =
        chosen.some(([key, value]) => item.dataset[key] !== value) ||
        (text !== "" && !item.textContent.toLowerCase().includes(text));
    }
    const shown = items.filter((item) => !item.hidden).length;
    section.querySelector("output").value = `${shown} of ${items.length} shown`;
  }

  function follow() {
    const item = document.getElementById(location.hash.slice(1));
    if (!item?.matches(".eb-items tbody")) return;
    item.hidden = false;
    show(item, true);
    item.scrollIntoView();
  }

  for (const section of page.querySelectorAll(".eb-items")) {
    for (const event of ["input", "change"]) section.addEventListener(event, () => filter(section));
    section.addEventListener("click", ({ target }) => {
      const row = target.closest(".eb-row");
      if (row) show(row.parentElement, row.nextElementSibling.hidden);
      else if (target.closest("th")) sort(target.closest("table"), target.closest("th"));
    });
  }
  addEventListener("hashchange", follow);
  follow();
})();
