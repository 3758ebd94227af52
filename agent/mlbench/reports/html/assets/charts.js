// What all plots share: scales, axes and colour ramps.

/** The room inside a card, in pixels. Plots are drawn at their true size so that text stays sharp. */
const cardWidth = () =>
  Math.max(280, document.querySelector("main").clientWidth - (innerWidth > 600 ? 82 : 50));
const halfWidth = () => (cardWidth() >= 708 ? (cardWidth() - 28) / 2 : cardWidth());

const chart = (kind, width, height, label, ...content) =>
  svg(
    `svg.chart.${kind}`,
    { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    content,
  );
const label = (x, y, text, anchor = "start", kind = null) =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
const legend = (entries) =>
  h(
    "div.legend",
    entries.map(([kind, text]) => h(`span.${kind}`, text)),
  );
const pathThrough = (points) =>
  points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/** One path for any number of dots: ten thousand elements would be slow. */
const dots = (kind, points, diameter) =>
  svg(`path.dots.${kind}`, {
    "stroke-width": diameter,
    d: points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join(""),
  });

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

/** @param {number[]} range */
function padded([low, high]) {
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.05 || 1;
  return [low - margin, high + margin];
}

/** @type {(from: number[], to: number[]) => (value: number) => number} */
const scale =
  ([low, high], [from, to]) =>
  (value) =>
    high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);

/** About `wanted` round values within the range. */
/** @param {number[]} range */
function ticks([low, high], wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= rough);
  if (!step) return [low];
  const first = Math.ceil(low / step);
  return Array.from({ length: wanted + 1 }, (_, index) => (first + index) * step).filter(
    (value) => value <= high,
  );
}

const horizontalRule = (left, right, y, text) => [
  svg("path.rule", { d: `M${left} ${y}H${right}` }),
  label(left - 8, y + 4, text, "end"),
];

// Both ramps rise steadily in lightness, so they also read without colour vision.
const VALUE_RAMP = [
  [30, 27, 75],
  [49, 82, 143],
  [38, 140, 148],
  [110, 200, 130],
  [245, 238, 130],
];
const ERROR_RAMP = [
  [18, 14, 34],
  [96, 28, 104],
  [196, 56, 84],
  [247, 140, 48],
  [252, 240, 170],
];
const NOT_FINITE = [255, 0, 255];

function rampColour(ramp, share) {
  const position = Math.min(1, Math.max(0, share)) * (ramp.length - 1);
  const index = Math.min(ramp.length - 2, Math.floor(position));
  return ramp[index].map(
    (from, channel) => from + (ramp[index + 1][channel] - from) * (position - index),
  );
}

function heatMap(title, values, { rows, columns, isBlank }, range, ramp, pointAt) {
  const [low, high] = range;
  const onpointermove = ({ offsetX, offsetY, target }) => {
    const cell = (offset, length, cells) =>
      Math.max(0, Math.min(cells - 1, Math.floor((offset / length) * cells)));
    pointAt(cell(offsetY, target.clientHeight, rows), cell(offsetX, target.clientWidth, columns));
  };
  const description = `${title}, from ${figure(low)} to ${figure(high)}`;
  const canvas = h("canvas.map", {
    width: columns,
    height: rows,
    role: "img",
    "aria-label": description,
    onpointermove,
  });
  const image = new ImageData(columns, rows);
  values.forEach((value, index) => {
    const colour = Number.isFinite(value)
      ? rampColour(ramp, (value - low) / (high - low || 1))
      : NOT_FINITE;
    image.data.set([...colour, isBlank(index) ? 0 : 255], index * 4);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  const background = `linear-gradient(90deg, ${ramp.map((colour) => `rgb(${colour})`)})`;
  const key = h(
    "div.ramp",
    h("span", figure(low, 3)),
    h("span", { style: { background } }),
    h("span", figure(high, 3)),
  );
  return h("figure", h("figcaption", title), canvas, key);
}
