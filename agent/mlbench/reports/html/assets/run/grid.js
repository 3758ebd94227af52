// Every case by device, with the filters.

import { address, chosen, linkTo } from "../base/address.js";
import { cases, causes, detailsOf, deviceName, metricsOf, parts, run } from "../base/data.js";
import { h, refill } from "../base/dom.js";
import { count, duration } from "../base/format.js";
import { PAGE_ROWS, table } from "../base/table.js";
import { picker, searchBox, sign, stateFilters } from "../base/widgets.js";
import { readingList } from "./causes.js";

const DENSE_COLUMNS = 8;
const UNSEARCHED = new Set(["status", "again", "shell", "logPath", "log", "trend"]);
const searchTexts = new Map();

/** All the words that the page has about a case. */
function searchText(/** @type {Case} */ item) {
  const words = (value) => {
    if (typeof value === "string") return value;
    return Object.entries(value ?? {}).flatMap(([key, each]) =>
      UNSEARCHED.has(key) ? [] : words(each),
    );
  };
  if (!searchTexts.has(item)) {
    const known = [item.id, deviceName(item), run.words[item.outcome], item.cause];
    const stored = [detailsOf(item), metricsOf(item), parts[`log/${item.index}`]];
    searchTexts.set(
      item,
      words([...known, ...stored])
        .join("\n")
        .toLowerCase(),
    );
  }
  return searchTexts.get(item);
}

/** The cases that hold the phrase; failing that, those that hold each of its words. */
function matching(items, query) {
  const phrase = query.trim().toLowerCase();
  if (!phrase) return items;
  const holding = (words) =>
    items.filter((item) => words.every((word) => searchText(item).includes(word)));
  const exact = holding([phrase]);
  return exact.length ? exact : holding(phrase.split(/\s+/));
}

const chosenCause = () => causes[Number(address().get("cause")) - 1];

function filteredCases() {
  const [outcomes, device] = [chosen("status"), address().get("device")];
  const candidates = chosenCause()?.members.map((index) => cases[index]) ?? cases;
  const kept = candidates.filter(
    (item) =>
      (!outcomes.length || outcomes.includes(item.outcome)) &&
      (!device || run.devices[item.column] === device),
  );
  return new Set(matching(kept, address().get("q") ?? ""));
}

function gridCell(/** @type {Case} */ item, dense) {
  const word = run.words[item.outcome];
  const attributes = {
    href: linkTo({ case: item.id }),
    title: item.cause ?? `${item.id}: ${word}`,
    "aria-label": `${item.id}${item.device ? ` on ${item.device}` : ""}: ${word}`,
  };
  const text = item.tag || (item.outcome === "passed" ? duration(item.seconds) : word);
  return h(`a.badge.${item.outcome}`, attributes, sign(item.outcome), !dense && text);
}

function gridTable(kept) {
  const rows = run.rows
    .map(([name, members]) => ({
      name: name ?? cases[members[0]].id,
      items: members.map((index) => cases[index]).filter((item) => kept.has(item)),
    }))
    .filter(({ items }) => items.length);
  if (!rows.length) return h("p.muted", "No case matches.");
  const isRed = ({ items }) => Number(items.some((item) => item.cause != null));
  if (rows.length > PAGE_ROWS) rows.sort((one, other) => isRed(other) - isRed(one));
  const used = new Set([...kept].map(({ column }) => column));
  const dense = used.size > DENSE_COLUMNS;
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = [{ title: "Case", kind: "name", cell: ({ name }) => name }];
  if (dense && kept.size < 2 * rows.length) {
    // On a pool of twins the grid would be nearly empty, and too wide to see.
    columns.push(
      {
        title: "Result",
        kind: "bare",
        cell: ({ items }) => items.map((item) => gridCell(item, false)),
      },
      { title: "Device", cell: ({ items }) => items.map(({ device }) => device).join(", ") },
    );
    return table("cases", columns, rows, { kind: "grid" });
  }
  for (const column of [...used].sort((one, other) => one - other)) {
    const cell = ({ items }) =>
      items.filter((item) => item.column === column).map((item) => gridCell(item, dense));
    columns.push({ title: run.devices[column], kind: "cell", cell });
  }
  return table("cases", columns, rows, { kind: dense ? "grid dense" : "grid" });
}

export function gridCard() {
  const holder = h("div");
  const tally = h("span.muted.small", { role: "status" });
  function redraw() {
    const kept = filteredCases();
    tally.textContent =
      kept.size < cases.length ? `${count(kept.size)} of ${count(cases.length)}` : "";
    return refill(holder, gridTable(kept));
  }
  const devices = run.devices.map((device, at) => [
    device,
    deviceName({ device, model: run.models[at] }),
  ]);
  const cause = chosenCause();
  return (
    cases.length > 0 &&
    h(
      "section.card",
      {
        id: "cases",
        "data-linked": ["q", "status", "device", "cause"].some((key) => address().has(key)) || null,
      },
      h(
        "div.row",
        h("h2", "Cases"),
        searchBox("q", "Filter cases", redraw),
        picker("device", "Device", [["", "All devices"], ...devices], redraw),
      ),
      h(
        "div.row",
        stateFilters(
          "status",
          cases.map(({ outcome }) => outcome),
          run.words,
          redraw,
        ),
        tally,
      ),
      cause &&
        h(
          "p.note.measured",
          `Only those with this cause: ${cause.message} `,
          h("a", { href: "#" }, "Show all"),
        ),
      cause && readingList(parts[`cause/${cause.index}`]?.readings ?? [], 20),
      run.tagKeys && h("p.muted.small", `Each mark is one case, and gives its ${run.tagKeys}.`),
      redraw(),
    )
  );
}
