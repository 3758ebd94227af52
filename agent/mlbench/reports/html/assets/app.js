// Shows the view that the address names, at the place where the reader left it.

import { address } from "./base/address.js";
import { cases, run } from "./base/data.js";
import { h, refill } from "./base/dom.js";
import { capitalized } from "./base/format.js";
import { caseView } from "./case/case.js";
import { overview } from "./run/overview.js";

const main = document.querySelector("main");
/** By address: how far down the reader was, and the link by which they left. */
const visits = new Map();
let shownAddress = "";
let overviewAddress = "#";

const currentAddress = () => `#${address()}`;

function noteAddress() {
  shownAddress = currentAddress();
  if (!address().has("case")) overviewAddress = shownAddress;
}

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
    item && !lone
      ? [h("a", { href: overviewAddress }, run.name), h("span", item.id)]
      : h("span", run.name),
  );
  refill(main, unknown, item ? caseView(item) : overview());
}

function navigate() {
  // Back, Forward and the link to the run return to a place; any other link starts afresh.
  const returning =
    history.state?.seen || (shownAddress.includes("case=") && currentAddress() === overviewAddress);
  const visit = returning && visits.get(currentAddress());
  noteAddress();
  history.replaceState({ seen: true }, "");
  render();
  const linked = main.querySelector("[data-linked]");
  if (visit) scrollTo(0, visit.scroll);
  else if (linked) linked.scrollIntoView();
  else scrollTo(0, 0);
  return [...main.querySelectorAll("a")][visit?.link] ?? main;
}

function leave() {
  const link = [...main.querySelectorAll("a")].indexOf(/** @type {any} */ (document.activeElement));
  visits.set(shownAddress, { scroll: scrollY, link });
}

function offerThemes(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () =>
    (document.documentElement.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark"
      ? "light"
      : "dark";
  const name = () => refill(button, `${capitalized(other())} theme`);
  button.addEventListener("click", () => {
    document.documentElement.dataset.theme = other();
    name();
  });
  system.addEventListener("change", name);
  button.hidden = false;
  name();
}

history.scrollRestoration = "manual";
addEventListener("remembered", noteAddress);
addEventListener("hashchange", () => {
  leave();
  navigate().focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input");
  if (event.key !== "/" || !search || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});
// Left alone, a browser scrolls to the top for a bare "#" before we learn where the reader was.
addEventListener("click", (event) => {
  const bare = event.target instanceof Element && event.target.closest('a[href="#"]');
  if (!bare || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  history.pushState(null, "", "#");
  dispatchEvent(new Event("hashchange"));
});
offerThemes(document.getElementById("theme"));
navigate();
