// The plot of one criterion by layer, in execution order. Worse is always higher.

import { linkTo } from "../base/address.js";
import {
  extent,
  horizontalRule,
  label,
  legend,
  marks,
  padded,
  SHAPES,
  scale,
  ticks,
} from "../base/charts.js";
import { detailsOf } from "../base/data.js";
import { h, svg } from "../base/dom.js";
import { clipped, count, dotted } from "../base/format.js";
import { clamped, plot } from "../base/plot.js";
import { criterionNamed, criterionValue, deciding, margin } from "./criteria.js";
import { readListing } from "./listing.js";

export const LAYERS = { left: 72, top: 46, bottom: 166, noValue: 26, firstRow: 186, row: 18 };
const LAYER_ROWS = { exact: "exact", other: "other", unjudged: "not judged" };

/** Where a tensor belongs: on the axis, or in a row of its own. */
function placeOf(/** @type {Tensor} */ tensor, option) {
  const criterion = tensor.criteria.find((each) => each.option === option);
  if (!criterion) {
    if (tensor.criteria.length) return { tensor, row: "other" };
    return { tensor, row: ["passed", "unjudged"].includes(tensor.state) ? "unjudged" : "noValue" };
  }
  const rise = criterionNamed(option).axis.rise(criterion.value);
  const row = rise === -Infinity ? "exact" : Number.isFinite(rise) ? null : "noValue";
  return { tensor, criterion, rise, row };
}

function layerAxis(places, option) {
  const { axis } = criterionNamed(option);
  const limits = places.map(({ criterion }) => axis.rise(criterion?.limit ?? Number.NaN));
  const [least, most] = extent([...places.map(({ rise }) => rise), ...limits]);
  const high = Math.ceil(most + 0.01);
  const range = axis.decades
    ? [Math.max(high - 16, Math.floor(least - 0.01)), high]
    : padded([least, most]);
  const place = scale(range, [LAYERS.bottom, LAYERS.top]);
  const rises = ticks(range, 5).filter((rise) => !axis.decades || Number.isInteger(rise));
  return {
    // A limit of zero lies just above the row of exact matches.
    y: (rise) =>
      rise === -Infinity ? LAYERS.firstRow - 10 : place(clamped(rise, range[0], range[1])),
    rules: rises.map((rise) => [place(rise), axis.value(rise)]),
  };
}

/** One line where all agree; otherwise a dash at each tensor that the criterion judged. */
function limitMarks(spots, y, width, halfStep) {
  const limited = spots.filter(({ criterion }) => Number.isFinite(criterion?.limit));
  if (!limited.length) return null;
  const { criterion } = limited[0];
  const level = ({ option, limit }) => y(criterionNamed(option).axis.rise(limit));
  if (limited.some((spot) => spot.criterion.limit !== criterion.limit)) {
    const dashes = limited.map(
      (spot) => `M${spot.x - halfStep} ${level(spot.criterion)}h${2 * halfStep}`,
    );
    return svg("path.limit.own", { d: dashes.join("") });
  }
  const at = level(criterion);
  return [
    svg("path.zone.failed", { d: `M${LAYERS.left} ${LAYERS.top}H${width}V${at}H${LAYERS.left}z` }),
    svg("path.limit", { d: `M${LAYERS.left} ${at}H${width}` }),
    label(
      LAYERS.left + 6,
      at - 6,
      `limit ${criterionValue(criterion.option, criterion.limit)}`,
      "start",
      "halo strong",
    ),
  ];
}

function faultMark({ tensor, x }, width, bottom) {
  const leftward = x > width * 0.55;
  const room = Math.floor((leftward ? x : width - x) / 7.2) - 2;
  const whole = `${tensor.word}: ${tensor.title}`;
  const text = whole.length <= room ? whole : clipped(tensor.title, room);
  return [
    svg("path.stroke.thin.failed", { d: `M${x} 2V${bottom}` }),
    label(x + (leftward ? -8 : 8), 11, text, leftward ? "end" : "start", "toned failed halo"),
  ];
}

function describeTensor(/** @type {Tensor} */ tensor, criterion = deciding(tensor)) {
  if (!criterion) return `${tensor.title}: ${tensor.word}`;
  const { option, value } = criterion;
  const measured = `${criterionNamed(option).title} ${criterionValue(option, value)}`;
  return dotted(`${tensor.title}: ${tensor.word}`, measured, margin(criterion));
}

/**
 * `view` gives the positions of the first tensor shown, and of the one after the last.
 * @param {ReturnType<typeof readListing>} listing
 */
export function layerPlot(
  listing,
  option,
  { view = () => [0, Infinity], isChosen = undefined, choose },
) {
  const all = listing.tensors
    .filter(({ state }) => state !== "extra")
    .map((each) => placeOf(each, option));
  const rows = Object.keys(LAYER_ROWS).filter(
    (row) => row === "exact" || all.some((each) => each.row === row),
  );
  const rowY = (row) =>
    row === "noValue" ? LAYERS.noValue : LAYERS.firstRow + LAYERS.row * rows.indexOf(row);
  const bottom = rowY(rows.at(-1)) + 8;
  const states = Object.keys(SHAPES).filter((state) =>
    all.some(({ tensor }) => tensor.state === state),
  );
  const { y, rules } = layerAxis(all, option);
  const { title, meaning } = criterionNamed(option);

  function draw(width) {
    const shown = all.slice(...view());
    const halfStep = (width - LAYERS.left) / shown.length / 2;
    const x = scale([0, shown.length - 1], [LAYERS.left + halfStep, width - halfStep]);
    const spots = shown.map((place, index) => ({
      ...place,
      x: x(index),
      y: place.row ? rowY(place.row) : y(place.rise),
      get text() {
        return describeTensor(place.tensor, place.criterion);
      },
    }));
    const from = shown[0].tensor.index + 1;
    const numbers = ticks([from, from + shown.length - 1], width > 600 ? 10 : 4).filter(
      (number) => Number.isInteger(number) && x(number - from) < width - 12,
    );
    const radius = clamped(halfStep * 0.7, 1.3, 4);
    const first = spots.find(({ tensor }) => tensor === listing.first);
    const content = [
      rules.map(([at, value]) =>
        horizontalRule(LAYERS.left, width, at, criterionValue(option, value)),
      ),
      rows.map((row) => horizontalRule(LAYERS.left, width, rowY(row), LAYER_ROWS[row])),
      all.some(({ row }) => row === "noValue") &&
        horizontalRule(LAYERS.left, width, LAYERS.noValue, "no value"),
      numbers.map((number) => label(x(number - from), bottom + 14, count(number), "middle")),
      first && faultMark(first, width, bottom),
      states.map((state) => {
        const own = spots.filter(({ tensor }) => tensor.state === state);
        return marks(state, own, state === "failed" && own.length < 50 ? 4 : radius);
      }),
      limitMarks(spots, y, width, halfStep),
    ];
    return { content, spots };
  }

  const drawn = plot({
    kind: "layers",
    height: bottom + 20,
    title: `${title} by layer`,
    draw,
    isChosen,
    choose,
  });
  const key = legend(
    states.map((state) => [marks(state, [{ x: 11, y: 7 }], 4), listing.words[state]]),
  );
  const caption = h(
    "figcaption.row",
    `${title} by layer, in execution order; worse is further up`,
    key,
  );
  const element = h(
    "figure",
    caption,
    h(
      "p.definition",
      meaning && `${title}: ${meaning}`,
      rows.includes("other") && ' Those in the row "other" were judged by another criterion.',
    ),
    drawn.element,
  );
  return { ...drawn, element, tensors: all.map(({ tensor }) => tensor) };
}

/** For the overview: the plot of a case's first failing comparison. It leads to the case. */
export function layerPreview(/** @type {Case} */ item) {
  const { layers = [], checks } = detailsOf(item) ?? {};
  const key = layers.find((each) => checks[Number.parseInt(each, 10)].status === "failed");
  const listing = readListing(`${item.index}/${key}`);
  if (!hasPlot(listing)) return null;
  const choose = ({ tensor }, clicked) => {
    if (clicked)
      location.hash = linkTo({
        case: item.id,
        [`tensor${key === layers[0] ? "" : key}`]: tensor.key,
      });
  };
  return layerPlot(listing, listing.options[0], { choose }).element;
}

/** One tensor needs no plot. */
export const hasPlot = (listing) =>
  listing?.options.length > 0 &&
  listing.tensors.filter(({ state }) => state !== "extra").length > 1;
