// Long lists and tables. How much is shown, and in which order, is kept in the address.

import { address, remember } from "./address.js";
import { fill, h, refill, scrollable } from "./dom.js";
import { count } from "./format.js";

export const PAGE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });

/** Fills `holder` a page at a time, and returns the button that shows the next page. */
export function paged(holder, items, render, key, pageSize = PAGE_ROWS) {
  let shown = 0;
  const onclick = () => {
    const before = holder.lastElementChild;
    showUpTo(shown + pageSize);
    remember({ [`more-${key}`]: shown });
    fill(before.nextElementSibling, { tabindex: -1 }, []).focus({ preventScroll: true });
  };
  const button = h("button.more", { onclick });
  function showUpTo(end) {
    fill(holder, {}, items.slice(shown, end).map(render));
    shown = end;
    button.textContent = `Show more (${count(items.length - shown)} left)`;
    if (shown >= items.length) button.remove();
  }
  showUpTo(Math.max(pageSize, Number(address().get(`more-${key}`)) || 0));
  return shown < items.length && button;
}

function sortedBy(column, descending, items) {
  const compare = (one, other) =>
    typeof one === "string"
      ? collator.compare(one, other)
      : Number(one > other) - Number(one < other);
  return items
    .map((item) => [column.sort(item), item])
    .sort(([one], [other]) => (descending ? compare(other, one) : compare(one, other)))
    .map(([, item]) => item);
}

/**
 * @template Item
 * @param {string} key its name in the address
 * @param {Column<Item>[]} offered
 * @param {Item[]} items
 */
export function table(
  key,
  offered,
  items,
  { kind = "", pageSize = PAGE_ROWS, rowAttributes = (_) => ({}) } = {},
) {
  const columns = offered.filter(({ optional, cell }) => !optional || items.some(cell));
  const holder = h("div.stack");
  const row = (item) =>
    h(
      "tr",
      rowAttributes(item),
      columns.map(({ kind, title, cell }) =>
        h("td", { class: kind, "data-label": title }, cell(item)),
      ),
    );

  function draw() {
    const order = address().get(`sort-${key}`) ?? "";
    const descending = order.startsWith("-");
    const sorting = columns.find(({ title, sort }) => sort && title === order.replace(/^-/, ""));
    const heading = (column) => {
      const onclick = () => {
        // The largest figure is the one that people look for; names start from A.
        const down = column === sorting ? !descending : column.kind === "number";
        remember({ [`sort-${key}`]: (down ? "-" : "") + column.title });
        draw();
        holder.querySelector("[aria-sort] button").focus();
      };
      const direction = descending ? "descending" : "ascending";
      return h(
        "th",
        {
          scope: "col",
          class: column.kind === "number" ? "number" : null,
          "aria-sort": column === sorting ? direction : null,
        },
        column.sort ? h("button", { onclick }, column.title) : column.title,
      );
    };
    const body = h("tbody");
    const more = paged(
      body,
      sorting ? sortedBy(sorting, descending, items) : items,
      row,
      key,
      pageSize,
    );
    const element = h("table", { class: kind }, h("thead", h("tr", columns.map(heading))), body);
    return refill(holder, scrollable(h("div.scroll", element)), more);
  }
  return draw();
}

/** A cell that shows `value` against the `largest` of its column. */
export const bar = (value, largest, state) =>
  h(`div.bar.${state}`, { style: { width: `${(100 * Math.abs(value)) / (largest || 1)}%` } });
