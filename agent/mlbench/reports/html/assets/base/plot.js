// A plot that is drawn at its true width, and gives its values to a pointer, a finger and keys.

import { chart, extent } from "./charts.js";
import { fill, h, refill, svg } from "./dom.js";

const PLOT_KEYS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

/** Calls `move` with the step of each key in `steps`. */
export const onSteps = (steps, move) => (event) => {
  if (!Object.hasOwn(steps, event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  move(steps[event.key]);
};

export const clamped = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * @param {object} options
 * @param {string} options.kind
 * @param {number} options.height
 * @param {string} options.title
 * @param {(width: number) => {content: any, spots: Spot[]}} options.draw
 * @param {(spot: Spot) => boolean} [options.isChosen] where the ring rests
 * @param {(spot: Spot, clicked: boolean) => void} [options.choose] on a click, a tap or a key
 */
export function plot({ kind, height, title, draw, isChosen, choose }) {
  /** @type {Spot[]} */
  let spots = [];
  let [current, width] = [-1, 0];
  const ring = svg("circle.ring", { r: 0 });
  const readout = h("div.readout");

  function point(index) {
    const spot = spots[index];
    fill(ring, { cx: spot?.x ?? 0, cy: spot?.y ?? 0, r: spot ? 9 : 0 }, []);
    readout.textContent = spot?.text ?? "";
  }
  function rest(index) {
    current = index;
    point(index);
    const state = { "aria-valuenow": Math.max(1, index + 1), "aria-valuetext": spots[index]?.text };
    fill(frame, { ...state, "aria-valuemax": Math.max(1, spots.length) }, []);
  }
  function pick(index, clicked) {
    rest(index);
    if (spots[index]) choose?.(spots[index], clicked);
  }
  function nearest({ clientX, clientY }) {
    const { left, top } = frame.getBoundingClientRect();
    const distances = spots.map(({ x, y }) =>
      Math.hypot(x + left - clientX, (y + top - clientY) / 3),
    );
    return distances.indexOf(extent(distances)[0]);
  }
  const frame = h(`div.plot.${kind}`, {
    style: { height: `${height}px` },
    role: "slider",
    tabindex: 0,
    "aria-label": `${title}. The arrow keys give each value.`,
    "aria-valuemin": 1,
    "aria-valuenow": 1,
    onfocus: () => rest(Math.max(0, current)),
    onkeydown: onSteps(PLOT_KEYS, (step) =>
      pick(clamped(current + step, 0, spots.length - 1), false),
    ),
    onclick: (event) => pick(nearest(event), true),
    onpointermove: (event) => point(nearest(event)),
    onpointerleave: () => point(current),
  });

  const refresh = () => rest(isChosen ? spots.findIndex(isChosen) : current);
  function redraw() {
    width = frame.clientWidth;
    if (!width) return;
    const drawn = draw(width);
    spots = drawn.spots;
    refill(frame, chart("", width, height, title, drawn.content, ring));
    refresh();
  }
  new ResizeObserver(() => frame.clientWidth !== width && redraw()).observe(frame);
  return { frame, element: h("div", frame, readout), redraw, refresh };
}
