// The small pieces that every view is made of.

import { address, chosen, linkTo, remember } from "./address.js";
import { run } from "./data.js";
import { h, scrollable, svg } from "./dom.js";
import { count } from "./format.js";

const SIGNS = {
  passed: "M3 8.5l3.3 3.3L13 4.8",
  failed: "M4 4l8 8M12 4l-8 8",
  error: "M6 2v3M10 2v3M4 5.5h8v2a4 4 0 0 1-8 0zM8 11.5V14",
  flaky: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
  expected: "M3.5 6h9M3.5 10h9",
  skipped: "M4 8h8",
  warning: "M8 3v6M8 12.8v.2",
  downstream: "M4 3v6h8M9.5 6l3 3-3 3",
  missing: "M5.5 5.5a2.5 2.5 0 1 1 2.5 2.5v1.5M8 13v.2",
  unjudged: "M4 4h8v8H4z",
  extra: "M4 8h8M8 4v8",
};

export const sign = (state) =>
  svg(
    `svg.sign.${state}`,
    { viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: SIGNS[state] }),
  );
export const badge = (state, text) => h(`span.badge.${state}`, SIGNS[state] && sign(state), text);
export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const lines = (texts) => texts?.length > 0 && scrollable(h("pre", texts.join("\n")));
export const leftOut = (what) =>
  h("p.note.skipped", `Left out to keep this page small: ${what}. See results.json.`);

export function banner(state, title, subtitle, ...content) {
  const heading = h("div", h("h1", title), subtitle && h("p.muted", subtitle));
  return h(`section.card.banner.${state}`, h("div.title", sign(state), heading), content);
}

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return (
    known.length > 0 &&
    h(
      "dl.facts",
      known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
    )
  );
}

export const outcomeBadge = (outcome) => badge(outcome, run.words[outcome]);
export const caseLink = (/** @type {Case} */ item) =>
  h("a.mono", { href: linkTo({ case: item.id }) }, item.id);
export const fileLink = (path, text) =>
  path && h("a", { href: path.split("/").map(encodeURIComponent).join("/") }, text);
export const sinceBadge = (since) =>
  since === "new" ? badge("new", "new") : since && badge("base", "already red");

/** Remedies put commands between backticks. */
export const remedy = (text) =>
  text &&
  h(
    "p",
    h("strong", "What to do: "),
    text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece)),
  );

/** Where the clipboard is closed to us, `showInstead` leaves the text selected. */
export function copyButton(name, text, showInstead) {
  const onclick = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(showInstead());
      target.textContent = "Selected";
    }
  };
  return h("button.small", { onclick, title: text }, name);
}

export function command(title, text) {
  const code = h("code", text);
  return (
    text &&
    h(
      "div.command",
      h("span.muted.small", title),
      code,
      copyButton("Copy", text, () => code),
    )
  );
}

/** A drop-down list of `[value, text]`, whose choice is kept in the address. */
export function picker(key, title, options, changed) {
  const onchange = ({ target }) => {
    remember({ [key]: target.value });
    changed();
  };
  const option = ([value, text]) =>
    h("option", { value, selected: value === address().get(key) ? "" : null }, text);
  return h("select", { "aria-label": title, onchange }, options.map(option));
}

export function searchBox(name, title, changed) {
  const oninput = ({ target }) => {
    remember({ [name]: target.value });
    changed();
  };
  return h("input", {
    type: "search",
    placeholder: title,
    "aria-label": title,
    value: address().get(name),
    oninput,
  });
}

/** A toggle for each state in `states`, in the order of `words`. None pressed means all. */
export function stateFilters(name, states, words, changed) {
  return Object.keys(words).map((state) => {
    const total = states.filter((each) => each === state).length;
    const onclick = ({ currentTarget }) => {
      const others = chosen(name).filter((each) => each !== state);
      const pressed = !chosen(name).includes(state);
      remember({ [name]: (pressed ? [...others, state] : others).join(",") });
      currentTarget.setAttribute("aria-pressed", pressed);
      changed();
    };
    const attributes = { "aria-pressed": chosen(name).includes(state), onclick };
    return (
      total > 0 &&
      h(
        `button.${state}`,
        attributes,
        sign(state),
        ` ${words[state]} `,
        h("span.muted", count(total)),
      )
    );
  });
}
