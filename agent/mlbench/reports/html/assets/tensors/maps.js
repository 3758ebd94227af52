// Heat maps of expected, actual and error, which share one cursor.

import { address } from "../base/address.js";
import { extent } from "../base/charts.js";
import { fill, h, refill } from "../base/dom.js";
import { figure } from "../base/format.js";
import { clamped, onSteps } from "../base/plot.js";
import { picker } from "../base/widgets.js";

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

const unpacked = (text) =>
  new Float32Array(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);

/** Null where a stored picture does not hold together. */
function readPicture(stored) {
  const [expected, actual, error] = [stored.expected, stored.actual, stored.error].map(unpacked);
  const cells = stored.rows * stored.columns;
  const whole =
    stored.rows > 0 &&
    cells > 0 &&
    [expected, actual, error].every(({ length }) => length === cells);
  return whole ? { ...stored, expected, actual, error } : null;
}

function indexAt(position, shape) {
  let rest = position;
  return shape
    .toReversed()
    .map((length) => {
      const at = rest % length;
      rest = Math.floor(rest / length);
      return at;
    })
    .reverse();
}

/** A picture that holds every element can show each plane of the last two long axes alone. */
function planesOf(picture, shape) {
  const axes = [...shape.keys()].filter((axis) => shape[axis] > 1).slice(-2);
  const [rows, columns] = axes.map((axis) => shape[axis]);
  const total = shape.reduce((product, length) => product * length, 1);
  const cells = [...picture.positions.keys()].filter((cell) => picture.positions[cell] >= 0);
  const each = rows * columns;
  if (cells.length !== total || !(each >= 16 && total > each)) return [];
  cells.sort((one, other) => picture.positions[one] - picture.positions[other]);
  return Array.from({ length: total / each }, (_, plane) => {
    const taken = (values) =>
      cells.slice(plane * each, (plane + 1) * each).map((cell) => values[cell]);
    const index = indexAt(plane * each, shape).map((at, axis) => (axes.includes(axis) ? ":" : at));
    const [expected, actual, error, positions] = [
      picture.expected,
      picture.actual,
      picture.error,
      picture.positions,
    ].map(taken);
    return { caption: `[${index.join(", ")}]`, rows, columns, expected, actual, error, positions };
  });
}

function heatMap(title, values, { rows, columns, error }, range, ramp) {
  const [low, high] = range;
  const canvas = h("canvas", { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  values.forEach((value, index) => {
    const colour = Number.isFinite(value)
      ? rampColour(ramp, (value - low) / (high - low || 1))
      : NOT_FINITE;
    image.data.set([...colour, error[index] < 0 ? 0 : 255], index * 4);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  const background = `linear-gradient(90deg, ${ramp.map((colour) => `rgb(${colour})`)})`;
  const key = h(
    "div.ramp",
    h("span", figure(low, 3)),
    h("span", { style: { background } }),
    h("span", figure(high, 3)),
  );
  return h("figure", h("figcaption", title), h("div.map", canvas, h("div.cursor")), key);
}

function describeCell({ columns, expected, actual, error, positions }, cell, shape) {
  if (error[cell] < 0) return "No element lies here.";
  // Release 1.0 does not store which element a cell shows.
  const place = positions.length
    ? `[${indexAt(positions[cell], shape).join(", ")}]`
    : `row ${Math.floor(cell / columns)}, column ${cell % columns} of the picture`;
  const off = Number.isFinite(error[cell]) ? `, error ${figure(error[cell])}` : "";
  return `${place}: expected ${figure(expected[cell], 6)}, actual ${figure(actual[cell], 6)}${off}`;
}

function heatMaps(picture, shape) {
  const { rows, columns, expected, actual, error } = picture;
  const held = (values) => values.filter((_, cell) => !(error[cell] < 0));
  const range = extent([...held(expected), ...held(actual)]);
  const readout = h("div.readout");
  const unbounded = error.findIndex((value) => !Number.isFinite(value));
  let current = unbounded < 0 ? Math.max(0, error.indexOf(extent(error)[1])) : unbounded;

  function point(cell) {
    readout.textContent = describeCell(picture, cell, shape);
    const percent = (cells, of) => `${(100 * cells) / of}%`;
    const style = {
      left: percent(cell % columns, columns),
      top: percent(Math.floor(cell / columns), rows),
      width: percent(1, columns),
      height: percent(1, rows),
    };
    for (const cursor of maps.querySelectorAll(".cursor")) fill(cursor, { style }, []);
  }
  function rest(cell) {
    if (cell >= 0 && cell < error.length) current = cell;
    point(current);
    fill(maps, { "aria-valuenow": current, "aria-valuetext": readout.textContent }, []);
  }
  function under({ target, clientX, clientY }) {
    const box = target.closest(".map")?.getBoundingClientRect();
    const at = (share, cells) => clamped(Math.floor(share * cells), 0, cells - 1);
    if (!box) return current;
    return (
      at((clientY - box.top) / box.height, rows) * columns +
      at((clientX - box.left) / box.width, columns)
    );
  }
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const maps = h(
    "div.maps",
    {
      role: "slider",
      tabindex: 0,
      "aria-label": "Heat maps of expected, actual and error. The arrow keys give each value.",
      "aria-valuemin": 0,
      "aria-valuemax": error.length - 1,
      onkeydown: onSteps(steps, (step) => rest(current + step)),
      onclick: (event) => rest(under(event)),
      onpointermove: (event) => point(under(event)),
      onpointerleave: () => point(current),
    },
    heatMap("Expected", expected, picture, range, VALUE_RAMP),
    heatMap("Actual", actual, picture, range, VALUE_RAMP),
    heatMap("Error", error, picture, [0, extent(error)[1]], ERROR_RAMP),
  );
  rest(current);
  const finite = [expected, actual, error].every((values) => values.every(Number.isFinite));
  const caption = picture.caption + (finite ? "" : " (magenta: NaN or infinite)");
  return [maps, readout, h("p.definition", caption)];
}

/** The maps of the whole tensor, or of the channel that the address names under `key`. */
export function channelMaps(stored, storedChannels, shape, key) {
  const whole = readPicture(stored);
  if (!whole) return null;
  const every = planesOf(whole, shape);
  const channels = every.length ? every : (storedChannels ?? []).map(readPicture).filter(Boolean);
  const holder = h("div");
  const draw = () =>
    refill(
      holder,
      heatMaps(channels.find(({ caption }) => caption === address().get(key)) ?? whole, shape),
    );
  const worst = ({ error }) => (error.every(Number.isFinite) ? figure(extent(error)[1], 3) : "NaN");
  const options = channels.map((each) => [
    each.caption,
    `${each.caption}, error up to ${worst(each)}`,
  ]);
  const all = ["", every.length ? "All channels" : "All channels, or one of the worst"];
  return h(
    "div.stack",
    channels.length > 0 && h("div.row", picker(key, "Channel", [all, ...options], draw)),
    draw(),
  );
}
