// The plot of layers with its controls: which criterion, and which stretch of the model.

import { address, remember } from "../base/address.js";
import { extent, scale } from "../base/charts.js";
import { fill, h, refill } from "../base/dom.js";
import { clamped, onSteps } from "../base/plot.js";
import { picker } from "../base/widgets.js";
import { criterionNamed } from "./criteria.js";
import { LAYERS, layerPlot } from "./layers.js";

const FEWEST_ZOOMED = 8;

/** `named` gives this comparison's name for a key of the address. */
export function zoomablePlot(listing, named, current, select) {
  const holder = h("div");
  let drawn;

  function view() {
    const total = drawn.tensors.length;
    const [first, last] = (address().get(named("zoom")) ?? "").split("-").map(Number);
    const [from, to] = [Math.floor(first) - 1, Math.min(total, Math.floor(last))];
    return from >= 0 && to > from ? [from, to] : [0, total];
  }
  function show(centre, wanted) {
    const total = drawn.tensors.length;
    const length = Math.min(total, Math.max(FEWEST_ZOOMED, Math.round(wanted)));
    const from = clamped(Math.round(centre - length / 2), 0, total - length);
    remember({ [named("zoom")]: length < total && `${from + 1}-${from + length}` });
    drawn.redraw();
  }
  /** Keeps the chosen tensor in sight, if it was. */
  function zoom(factor) {
    const [from, to] = view();
    const at = drawn.tensors.indexOf(current());
    show(at >= from && at < to ? at : (from + to) / 2, (to - from) * factor);
  }
  function pan(direction) {
    const [from, to] = view();
    show((from + to + direction * (to - from)) / 2, to - from);
  }
  function zoomByDragging(frame) {
    const band = h("div.band");
    let start = null;
    const across = ({ clientX }) => clientX - frame.getBoundingClientRect().left;
    const dragged = (event) => start != null && Math.abs(across(event) - start) > 12;
    const onpointerdown = (event) => {
      start = event.pointerType === "mouse" ? across(event) : null;
    };
    const onpointermove = (event) => {
      if (!event.buttons || !dragged(event)) return band.remove();
      const [left, right] = extent([start, across(event)]);
      frame.append(fill(band, { style: { left: `${left}px`, width: `${right - left}px` } }, []));
    };
    const onclick = (event) => {
      if (!dragged(event) || !frame.contains(event.target)) return;
      event.stopPropagation();
      const position = scale([LAYERS.left, frame.clientWidth], view());
      const [from, to] = extent([start, across(event)]).map(position);
      show((from + to) / 2, to - from);
    };
    fill(frame, { onpointerdown, onpointermove }, []);
    frame.parentElement.addEventListener("click", onclick, { capture: true });
  }
  function draw() {
    const wanted = address().get(named("by"));
    drawn = layerPlot(listing, listing.options.includes(wanted) ? wanted : listing.options[0], {
      view,
      isChosen: ({ tensor }) => tensor === current(),
      choose: ({ tensor }) => select(tensor),
    });
    fill(
      drawn.frame,
      { onkeydown: onSteps({ "+": 1 / 3, "=": 1 / 3, "-": 3, 0: Infinity }, zoom) },
      [],
    );
    zoomByDragging(drawn.frame);
    refill(holder, drawn.element);
  }
  /** Moves the ring to the chosen tensor, and the view too if that is out of sight. */
  function follow() {
    const [from, to] = view();
    const at = drawn.tensors.indexOf(current());
    if (at >= 0 && (at < from || at >= to)) show(at, to - from);
    else drawn.refresh();
  }

  draw();
  const button = (name, text, onclick) =>
    h("button", { "aria-label": name, title: name, onclick }, text);
  const options = listing.options.map((option) => [option, criterionNamed(option).title]);
  const controls = h(
    "div.row.controls",
    options.length > 1 && picker(named("by"), "Criterion", options, draw),
    drawn.tensors.length > 2 * FEWEST_ZOOMED && [
      button("Zoom in", "+", () => zoom(1 / 3)),
      button("Zoom out", "−", () => zoom(3)),
      button("Earlier layers", "←", () => pan(-1)),
      button("Later layers", "→", () => pan(1)),
      button("All layers", "All", () => zoom(Infinity)),
    ],
  );
  return { element: h("div", holder, controls), follow };
}
