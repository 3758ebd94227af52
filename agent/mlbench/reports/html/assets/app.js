// Reads the data, and shows the view that the address names.

const { run, parts } = JSON.parse(document.getElementById("data").textContent);
const cases = run.cases.map(([id, outcome, column, seconds], index) => ({
  id,
  outcome,
  column,
  seconds,
  index,
  device: column === run.noDevice ? "" : run.devices[column],
}));
for (const [message, members] of run.causes)
  for (const index of members) cases[index].cause = message;

const main = document.querySelector("main");

function render() {
  const wanted = address().get("case");
  // A lone comparison has nothing to give an overview of.
  const lone =
    cases.length === 1 && !run.started && cases[0].outcome === run.status && !run.note
      ? cases[0]
      : null;
  const item = cases.find(({ id }) => id === wanted) ?? lone;
  const unknown = wanted != null && !item && h("p.card", `This run has no case "${wanted}".`);
  refill(
    document.getElementById("trail"),
    item && !lone ? [h("a", { href: "#" }, run.name), h("span", item.id)] : h("span", run.name),
  );
  refill(main, unknown, item ? caseView(item) : overview());
}

function navigate() {
  render();
  main.focus({ preventScroll: true });
  if (address().has("cause")) document.getElementById("cases")?.scrollIntoView();
  else scrollTo(0, 0);
}

function offerThemes(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () =>
    (document.documentElement.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark"
      ? "light"
      : "dark";
  const name = () => (button.textContent = `${capitalized(other())} theme`);
  button.addEventListener("click", () => {
    document.documentElement.dataset.theme = other();
    name();
  });
  system.addEventListener("change", name);
  button.hidden = false;
  name();
}

let drawnWidth = cardWidth();
addEventListener("resize", () => {
  if (Math.abs(cardWidth() - drawnWidth) < 40) return;
  drawnWidth = cardWidth();
  render();
});
addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input");
  if (event.key !== "/" || !search || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});
offerThemes(document.getElementById("theme"));
render();
