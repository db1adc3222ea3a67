// All that a reader has chosen is in the address: #PLACE?BENCHMARK.KEY=VALUE&...
// The place is the id of a section or of the open item.
function parse(hash) {
  const [place, ...rest] = hash.slice(1).split("?");
  return { place, choices: new URLSearchParams(rest.join("?")) };
}

function record({ place, choices }, { replace = false, typing = null } = {}) {
  const hash = `#${place}${String(choices) && "?"}${choices}`;
  // Not history.pushState, which is taken over for pytest-html.
  const method = replace || hash === location.hash ? "replaceState" : "pushState";
  // Back may open an item again. The browser would scroll before that, on too short a page.
  if (method === "pushState") history.replaceState({ ...history.state, top: scrollY }, "");
  History.prototype[method].call(history, { typing }, "", hash);
}
