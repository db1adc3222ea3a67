// pytest-html puts its own heading and environment first; the verdict belongs there.
document.body.prepend(page);
document.head.append(document.querySelector("meta[name=viewport]"));
document.getElementById("title")?.setAttribute("hidden", "");
document.documentElement.lang = "en";
document.title = page.dataset.title;

// pytest-html adds an entry to the history as it loads and sorts, unescapes our part of the
// address, and does not follow Back. So its query is changed in place, and outlives Back.
let query = location.search;
const keepQuery = () =>
  history.replaceState(history.state, "", location.pathname + query + location.hash);
history.pushState = (state, title, address) => {
  query = new URL(address, location).search;
  keepQuery();
};
addEventListener("popstate", keepQuery);

addEventListener("keydown", (event) => {
  if (!event.target.matches("th.sortable") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  const column = event.target.dataset.columnType;
  event.target.click();
  document.querySelector(`th[data-column-type="${column}"]`).focus();
});
