// A comparison or a replay: the plot by layer, the chosen tensor, and the table of all.

import { address, chosen, linkTo, remember } from "../base/address.js";
import { detailsOf } from "../base/data.js";
import { h, refill } from "../base/dom.js";
import { count, dotted, figure, holds, plural, quantity } from "../base/format.js";
import { table } from "../base/table.js";
import { facts, leftOut, searchBox, stateFilters } from "../base/widgets.js";
import { criterionNamed, criterionValue, deciding, excess, limitText, margin } from "./criteria.js";
import { hasPlot } from "./layers.js";
import { readListing, shapeOf, tensorBadge } from "./listing.js";
import { tensorPanel } from "./panel.js";
import { zoomablePlot } from "./zoom.js";

/** @returns {Column<Tensor>[]} */
function tensorColumns(listing, link) {
  const judged = (render) => (tensor) => deciding(tensor) && render(deciding(tensor));
  const past = (tensor) => (deciding(tensor) ? excess(deciding(tensor)) : -Infinity);
  const states = Object.keys(listing.words);
  const several = listing.options.length > 1;
  return [
    {
      title: "#",
      kind: "muted",
      cell: ({ index }) => count(index + 1),
      sort: ({ index }) => index,
    },
    { title: "Tensor", kind: "name", cell: (tensor) => link(tensor), sort: ({ name }) => name },
    {
      title: "Result",
      kind: "bare",
      cell: tensorBadge,
      sort: ({ state }) => states.indexOf(state),
    },
    {
      title: "Criterion",
      optional: true,
      cell: judged(({ option }) => several && criterionNamed(option).title),
    },
    {
      title: listing.options.length === 1 ? criterionNamed(listing.options[0]).title : "Value",
      kind: "number",
      optional: true,
      cell: judged(({ option, value }) => criterionValue(option, value)),
      sort: (tensor) =>
        Number.isNaN(deciding(tensor)?.value) ? Infinity : (deciding(tensor)?.value ?? -Infinity),
    },
    { title: "Limit", kind: "number", optional: true, cell: judged(limitText) },
    { title: "Margin", kind: "number", optional: true, cell: judged(margin), sort: past },
    {
      title: "Operator",
      optional: true,
      cell: ({ operator }) => operator,
      sort: ({ operator }) => operator ?? "",
    },
    {
      title: "Type and shape",
      kind: "muted bare",
      optional: true,
      cell: (tensor) => !listing.replay && shapeOf(tensor),
    },
  ];
}

function replayFacts({ replay, tensors }, named, link) {
  const culprits = tensors.filter(({ state }) => state === "failed");
  const byTitle = (tensor) => link(tensor, tensor.title);
  const unjudged = tensors.filter(({ state }) => state === "unjudged").length;
  /** @type {Column<any>[]} */
  const columns = [
    { title: "End to end", kind: "name", cell: ({ tensor }) => tensor },
    { title: "Largest difference", kind: "number", cell: (each) => figure(each.max_abs_error) },
    {
      title: "Cosine",
      kind: "number",
      cell: (each) => criterionValue("min_cosine", Number(each.cosine)),
    },
    { title: "SNR", kind: "number", cell: (each) => quantity(each.snr_db, "dB") },
  ];
  return [
    facts({
      Precision: [
        replay.precision,
        replay.precision_reason && h("span.aside", ` ${replay.precision_reason}`),
      ],
      Judged: `${count(tensors.length - unjudged)} of ${count(tensors.length)}`,
      Culprits: culprits.length > 0 && h("span.row", culprits.slice(0, 20).map(byTitle)),
    }),
    replay.end_to_end.length > 0 &&
      table(named("outputs"), columns, replay.end_to_end, { pageSize: 5 }),
  ];
}

/** The tensor that the address names, and a note if there is none of that name. */
function linkedTensor(/** @type {Case} */ item, key, /** @type {Tensor[]} */ tensors) {
  const [own, plain] = [address().get(`tensor${key}`), address().get("tensor")];
  const keys = detailsOf(item).layers;
  const has = (other) =>
    readListing(`${item.index}/${other}`)?.tensors.some((each) => each.key === plain);
  // Plain `tensor` is for the first of the case's comparisons that has such a tensor.
  const wanted = own ?? (plain != null && (keys.find(has) ?? keys[0]) === key ? plain : null);
  const tensor = tensors.find((each) => each.key === wanted);
  const note =
    wanted != null && !tensor && h("p.note.warning", `This check has no tensor "${wanted}".`);
  return { tensor, note, linked: wanted != null };
}

export function comparisonView(/** @type {Case} */ item, key) {
  const listing = readListing(`${item.index}/${key}`);
  if (!listing) return leftOut("the tensors of this check");
  const { tensors } = listing;
  if (!tensors.length) return null;
  // Each comparison after the case's first has keys of its own in the address.
  const suffix = key === detailsOf(item).layers[0] ? "" : key;
  const named = (name) => name + suffix;
  const setting = (name) => (address().has(name + key) ? name + key : named(name));
  const { tensor: wanted, note, linked } = linkedTensor(item, key, tensors);
  let current =
    wanted ?? listing.first ?? tensors.find(({ state }) => state !== "passed") ?? tensors[0];
  const [panel, list] = [h("div.stack.ruled.tensor", { tabindex: -1 }), h("div")];
  const layers = hasPlot(listing) ? zoomablePlot(listing, named, () => current, select) : null;

  function select(tensor) {
    current = tensor;
    remember({ [setting("tensor")]: tensor.key, [named("channel")]: null });
    if (note) note.remove();
    refill(panel, tensorPanel(tensor, listing, named, link));
    layers?.follow();
    for (const row of list.querySelectorAll("tbody tr"))
      row.setAttribute("aria-current", row.dataset.index === String(tensor.index));
  }
  function link(tensor, text = tensor.name) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      select(tensor);
      panel.focus({ preventScroll: true });
      panel.scrollIntoView({ block: "nearest" });
    };
    const href = linkTo({ case: item.id, [named("tensor")]: tensor.key });
    return h("a.mono", { href, onclick }, text || "(no name)");
  }
  function filter() {
    const [query, states] = [address().get(setting("find")) ?? "", chosen(setting("show"))];
    const text = (tensor) =>
      dotted(tensor.name, tensor.operator, tensor.file, tensor.dtype, tensor.word);
    const kept = tensors.filter(
      (each) => holds(text(each), query) && (!states.length || states.includes(each.state)),
    );
    const rowAttributes = (tensor) => ({
      "data-index": tensor.index,
      "aria-current": tensor === current,
    });
    const options = { pageSize: 50, rowAttributes, kind: "tensors" };
    const columns = tensorColumns(listing, link);
    return refill(
      list,
      kept.length
        ? table(named("tensors"), columns, kept, options)
        : h("p.muted", "No tensor matches."),
    );
  }

  const filters = stateFilters(
    setting("show"),
    tensors.map(({ state }) => state),
    listing.words,
    filter,
  );
  return h(
    "div.stack",
    { "data-linked": linked || null },
    note,
    listing.replay && replayFacts(listing, named, link),
    layers?.element,
    refill(panel, tensorPanel(current, listing, named, link)),
    tensors.length > 1 && [
      h("div.row.ruled", searchBox(setting("find"), "Filter tensors", filter), filters),
      filter(),
    ],
    listing.total > tensors.length &&
      leftOut(plural(listing.total - tensors.length, "more tensor")),
  );
}
