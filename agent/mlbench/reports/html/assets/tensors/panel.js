// All that is known of the chosen tensor, or of the chosen operator of a replay.

import { parts } from "../base/data.js";
import { h } from "../base/dom.js";
import { capitalized, count, dotted, figure, someOf } from "../base/format.js";
import { table } from "../base/table.js";
import { command, facts, sign } from "../base/widgets.js";
import { criterionNamed, criterionValue, deciding, limitText, margin } from "./criteria.js";
import { histogram } from "./histogram.js";
import { readListing, shapeOf, tensorBadge } from "./listing.js";
import { channelMaps } from "./maps.js";

const ELEMENTWISE = ["max_err", "error", "rtol", "int_tolerance", "max_ulp"];
const NEIGHBOURS = 6;
const FIGURE_NAMES = new Map(
  Object.entries({
    cosine: "Cosine",
    snr_db: "SNR",
    psnr_db: "PSNR",
    kl: "KL divergence",
    top_k_agreement: "Top-k agreement",
    mean_bias_percent: "Mean bias",
    own_error_rms: "Its error, root mean square",
    explained_rms: "Rounding explains",
  }),
);

function criterionFact(/** @type {Criterion} */ criterion) {
  const { option, value, passed } = criterion;
  const about = dotted(
    criterion.limit != null && `limit ${limitText(criterion)}`,
    margin(criterion),
  );
  const verdict = [sign(passed ? "passed" : "failed"), " ", criterionValue(option, value)];
  return [criterionNamed(option).title, [verdict, about && h("span.aside", ` ${about}`)]];
}

function tensorFacts(/** @type {Tensor} */ tensor) {
  const total = (tensor.shape ?? []).reduce((product, length) => product * length, 1);
  const judged = Object.fromEntries(tensor.criteria.map(criterionFact));
  const others = Object.entries(tensor.figures ?? {})
    .map(([name, value]) => [
      FIGURE_NAMES.get(name) ?? capitalized(name.replaceAll("_", " ")),
      figure(value),
    ])
    .filter(([name]) => !Object.hasOwn(judged, name));
  return facts({
    ...judged,
    "Values that differ": tensor.bad > 0 && `${count(tensor.bad)} of ${count(total)}`,
    ...Object.fromEntries(others),
    "Held to": tensor.precision,
    "Input sample": tensor.sample,
    "This tensor would pass with": tensor.wouldPass && h("code", tensor.wouldPass),
  });
}

/** The operator between those that feed it and those that read it. */
function neighbourhood(/** @type {Tensor} */ tensor, /** @type {Tensor[]} */ tensors, link) {
  const box = (each) => {
    const criterion = deciding(each);
    const measured = criterion && criterionValue(criterion.option, criterion.value);
    return h(
      `div.node.${each.state}`,
      { "aria-current": each === tensor },
      h(
        "div",
        sign(each.state),
        " ",
        h("strong", each.operator),
        h("span.muted", ` ${dotted(each.word, measured)}`),
      ),
      each === tensor ? h("span.mono", each.name) : link(each),
    );
  };
  const input = (name) => {
    const source = tensors.find((each) => each.name === name);
    return source ? box(source) : h("div.node", h("div.muted", "input"), h("span.mono", name));
  };
  const side = (title, items, render) =>
    items.length > 0 &&
    h(
      "div.side",
      { role: "group", "aria-label": title },
      items.slice(0, NEIGHBOURS).map(render),
      items.length > NEIGHBOURS && h("span.muted", `and ${count(items.length - NEIGHBOURS)} more`),
    );
  const readers = tensors.filter(({ inputs }) => inputs?.includes(tensor.name));
  const sides = [
    side("It reads", tensor.inputs ?? [], input),
    side("This operator", [tensor], box),
    side("It feeds", readers, box),
  ];
  return h("figure", h("figcaption", "In the graph"), h("div.graph", sides));
}

const worstElements = (worst, key) =>
  table(
    key,
    [
      { title: "Worst elements", kind: "mono", cell: ([index]) => `[${index.join(", ")}]` },
      { title: "Expected", kind: "number", cell: (element) => element[1] },
      { title: "Actual", kind: "number", cell: (element) => element[2] },
      {
        title: "Error",
        kind: "number",
        cell: ([, , , error]) => (Number.isFinite(error) ? figure(error) : "no value"),
      },
    ],
    /** @type {any[][]} */ (worst),
    { pageSize: 5, kind: "slim" },
  );

/**
 * @param {Tensor} tensor
 * @param {ReturnType<typeof readListing>} listing
 */
export function tensorPanel(tensor, listing, named, link) {
  const detail = parts[`tensor/${listing.path}/${tensor.index}`];
  const channels = parts[`channels/${listing.path}/${tensor.index}`];
  const limit = tensor.criteria.find(({ option }) => ELEMENTWISE.includes(option))?.limit;
  return [
    h(
      "div.row",
      tensorBadge(tensor),
      h("h3.mono", tensor.name || "(no name)"),
      h("span.muted", dotted(tensor.operator, shapeOf(tensor), tensor.file)),
    ),
    tensor.message && h("p", capitalized(tensor.message)),
    tensor.pattern && h("p.note.warning", h("strong", "Pattern: "), tensor.pattern),
    tensorFacts(tensor),
    tensor.region?.length > 0 &&
      h(
        "p.muted",
        `Judged as one, since the dump lacks what lies between: ${someOf(tensor.region, 20, "operator")}.`,
      ),
    listing.replay && neighbourhood(tensor, listing.tensors, link),
    command("Reproducer", tensor.reproducer),
    detail?.picture && channelMaps(detail.picture, channels, tensor.shape ?? [], named("channel")),
    detail &&
      h(
        "div.columns",
        detail.picture && histogram(detail.picture, limit),
        detail.worst.length > 0 && worstElements(detail.worst, named("worst")),
      ),
    !detail &&
      tensor.bad > 0 &&
      tensor.state !== "passed" &&
      h("p.muted", "Only the first failing tensors have maps and worst elements."),
  ];
}
