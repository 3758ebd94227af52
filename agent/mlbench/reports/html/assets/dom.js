// Elements and small widgets. Results reach the page only as text nodes and attribute values.

const PAGE_ROWS = 100;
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
  extra: "M4 8h8M8 4v8",
};

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** `h("p.muted", {title}, "text")`. The attributes are optional, and false children are dropped. */
function builder(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return fill(create(tag), { class: classes.join(" ") || null, ...attributes }, rest);
  };
}
const h = builder((tag) => document.createElement(tag));
const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const count = (value) => value.toLocaleString("en-US");
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const clipped = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);
const holds = (text, query) => text.toLowerCase().includes(query.toLowerCase());
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** NaN and the infinities arrive as text. */
function figure(value, digits = 4) {
  if (value == null) return "";
  const number = Number(value);
  const size = Math.abs(number);
  if (!Number.isFinite(number) || number === 0) return String(number);
  if (size < 1e-3 || size >= 1e9) return number.toExponential(digits - 2).replace(/\.?0*e\+?/, "e");
  return size >= 1e4 ? count(Math.round(number)) : String(Number(number.toPrecision(digits)));
}

function duration(seconds) {
  if (!(seconds >= 59.95)) return `${Number(seconds).toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

function size(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10)));
  return `${figure(bytes / 1024 ** power, 3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const sign = (state) =>
  svg(
    `svg.sign.${state}`,
    { viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: SIGNS[state] }),
  );
const badge = (state, text) => h(`span.badge.${state}`, SIGNS[state] && sign(state), text);
const card = (title, ...content) => h("section.card", h("h2", title), content);
const lines = (texts) => texts?.length > 0 && h("pre", { tabindex: 0 }, texts.join("\n"));
const leftOut = (what) =>
  h("p.note.skipped", `Left out to keep this page small: ${what}. See results.json.`);

function banner(state, title, subtitle, ...content) {
  const heading = h("div", h("h1", title), subtitle && h("p.muted", subtitle));
  return h(`section.card.banner.${state}`, h("div.title", sign(state), heading), content);
}

function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return (
    known.length > 0 &&
    h(
      "dl.facts",
      known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
    )
  );
}

function command(label, text) {
  if (!text) return null;
  const code = h("code", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected";
    }
  };
  return h(
    "div.command",
    h("span.muted.small", label),
    code,
    h("button", { onclick: copy }, "Copy"),
  );
}

/** Fills `holder` a page at a time, and returns the button that shows the next page. */
function paged(holder, items, render, pageSize = PAGE_ROWS) {
  let shown = 0;
  const button = h("button.more", { onclick: showPage });
  function showPage() {
    fill(holder, {}, items.slice(shown, shown + pageSize).map(render));
    shown += pageSize;
    button.textContent = `Show more (${count(items.length - shown)} left)`;
    if (shown >= items.length) button.remove();
  }
  showPage();
  return shown < items.length && button;
}

/** A column is {title, cell, kind}: `cell` renders an item, and `kind` is the cells' class. */
/** An `optional` column is left out where it would be empty. */
function table(
  offered,
  items,
  { kind = "", pageSize = PAGE_ROWS, rowAttributes = (_) => ({}) } = {},
) {
  const columns = offered.filter(({ optional, cell }) => !optional || items.some(cell));
  const row = (item) =>
    h(
      "tr",
      rowAttributes(item),
      columns.map((column) => h("td", { class: column.kind }, column.cell(item))),
    );
  const titles = columns.map(({ title, kind }) =>
    h("th", { scope: "col", class: kind === "number" ? kind : null }, title),
  );
  const body = h("tbody");
  const more = paged(body, items, row, pageSize);
  return h(
    "div.stack",
    h("div.scroll", h("table", { class: kind }, h("thead", h("tr", titles)), body)),
    more,
  );
}

// The address after "#" holds all that is shown, so that any view can be linked to.
const address = () => new URLSearchParams(location.hash.slice(1));
const linkTo = (values) => `#${new URLSearchParams(values)}`;

function remember(values) {
  const next = address();
  for (const [name, value] of Object.entries(values)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  history.replaceState(null, "", `#${next}`);
}

function searchBox(name, label, changed) {
  const oninput = ({ target }) => {
    remember({ [name]: target.value });
    changed();
  };
  return h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: address().get(name),
    oninput,
  });
}

const chosen = (name) => (address().get(name) ?? "").split(",").filter(Boolean);

/** A toggle for each state in `states`, in the order of `words`. None pressed means all. */
function stateFilters(name, states, words, changed) {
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
