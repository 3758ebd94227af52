// The plot of error by layer, in execution order.

const LAYERS = { height: 220, left: 58, top: 34, bottom: 168, exactRow: 188, unboundedRow: 14 };

/** A logarithmic axis, with a row below it for exact matches and one above for what has no finite error. */
function errorAxis(tensors) {
  const logs = tensors.flatMap(({ error, limit }) => [Math.log10(error), Math.log10(limit)]);
  const [least, most] = extent(logs);
  const high = Math.ceil(most + 0.01);
  const low = Math.max(high - 16, Math.floor(least - 0.01));
  const place = scale([low, high], [LAYERS.bottom, LAYERS.top]);
  const stride = Math.ceil((high - low) / 6);
  const powers = [];
  for (let power = high; power >= low; power -= stride) powers.push(power);
  const y = (error) => (error > 0 ? place(Math.max(low, Math.log10(error))) : LAYERS.exactRow);
  return { y, powers };
}

/** `error` covers only finite values, so elements that fail with an error within the limit are NaN or infinite. */
const isUnbounded = ({ error, limit, bad }) =>
  !Number.isFinite(error) || (bad > 0 && limit != null && error <= limit);

function limitLine(tensors, x, y, halfStep) {
  const points = tensors.flatMap(({ limit }, index) =>
    Number.isFinite(limit)
      ? [
          [x(index) - halfStep, y(limit)],
          [x(index) + halfStep, y(limit)],
        ]
      : [],
  );
  const corners = points.filter(
    ([, level], index) => level !== points[index - 1]?.[1] || level !== points[index + 1]?.[1],
  );
  if (!corners.length) return null;
  const [start, end] = [corners[0], corners.at(-1)];
  const lengths = corners.map(([from], index) => (corners[index + 1]?.[0] ?? from) - from);
  const [labelX, labelY] = corners[lengths.indexOf(extent(lengths)[1])];
  const { limit } = tensors.find(
    (tensor) => Number.isFinite(tensor.limit) && y(tensor.limit) === labelY,
  );
  return [
    svg("path.zone.failed", { d: `${pathThrough(corners)}L${end[0]} ${LAYERS.top}H${start[0]}z` }),
    svg("path.limit.failed", { d: pathThrough(corners) }),
    label(labelX + 6, labelY - 6, `tolerance ${figure(limit)}`, "start", "halo"),
  ];
}

function divergenceMark(tensor, [x], width) {
  const leftward = x > width * 0.6;
  const text = `first divergence: ${clipped(tensor.name, Math.floor(width / 22))}`;
  return [
    svg("path.stroke.failed", { d: `M${x} 2V${LAYERS.exactRow + 8}`, style: { strokeWidth: 1 } }),
    label(x + (leftward ? -12 : 12), 6, text, leftward ? "end" : "start", "toned failed halo"),
  ];
}

/** Returns the figure, and a function that moves its ring to a tensor. One tensor needs no plot. */
function layerChart(all, first, select) {
  const tensors = all.filter(({ state }) => state !== "extra");
  if (tensors.length < 2) return null;
  const width = cardWidth();
  const halfStep = (width - LAYERS.left) / tensors.length / 2;
  const x = scale([0, tensors.length - 1], [LAYERS.left + halfStep, width - halfStep]);
  const { y, powers } = errorAxis(tensors);
  const points = tensors.map((tensor, index) => [
    x(index),
    isUnbounded(tensor) ? LAYERS.unboundedRow : y(tensor.error),
  ]);
  const diameter = Math.max(2.5, Math.min(9, halfStep * 1.6));
  const states = ["passed", "downstream", "missing", "failed"].filter((state) =>
    tensors.some((each) => each.state === state),
  );
  const numbers = ticks([1, tensors.length], width > 600 ? 10 : 4).filter(
    (number) => Number.isInteger(number) && x(number - 1) < width - 10,
  );
  const ring = svg("circle.ring", { r: 0 });
  const readout = h("div.readout.mono");
  const plot = chart(
    "layers",
    width,
    LAYERS.height,
    "Error by layer. The arrow keys choose a tensor.",
    powers.map((power) => horizontalRule(LAYERS.left, width, y(10 ** power), figure(10 ** power))),
    horizontalRule(LAYERS.left, width, LAYERS.exactRow, "exact"),
    tensors.some(isUnbounded) &&
      horizontalRule(LAYERS.left, width, LAYERS.unboundedRow, "no value"),
    numbers.map((number) =>
      label(x(number - 1), LAYERS.height - 8, count(all[0].index + number), "middle"),
    ),
    limitLine(tensors, x, y, halfStep),
    tensors.length <= 500 && svg("path.trace", { d: pathThrough(points) }),
    first && divergenceMark(first, points[tensors.indexOf(first)], width),
    states.map((state) =>
      dots(
        state,
        points.filter((_, index) => tensors[index].state === state),
        diameter,
      ),
    ),
    ring,
  );

  let current = -1;
  const describe = ({ name, state, error }) =>
    `${name}: ${TENSOR_WORDS[state]}${error == null ? "" : `, error ${figure(error)}`}`;
  const nearest = ({ clientX, clientY }) => {
    const box = plot.getBoundingClientRect();
    const [atX, atY] = [clientX - box.left, clientY - box.top].map(
      (offset) => (offset * width) / box.width,
    );
    const distances = points.map(([px, py]) => Math.hypot(px - atX, (py - atY) / 4));
    return tensors[distances.indexOf(extent(distances)[0])];
  };
  const onkeydown = (event) => {
    const next = {
      ArrowLeft: current - 1,
      ArrowRight: current + 1,
      Home: 0,
      End: tensors.length - 1,
    }[event.key];
    if (!tensors[next]) return;
    event.preventDefault();
    select(tensors[next]);
  };
  fill(
    plot,
    {
      role: "slider",
      tabindex: 0,
      "aria-valuemin": 1,
      "aria-valuemax": tensors.length,
      "aria-valuenow": 1,
      onkeydown,
      onclick: (event) => select(nearest(event)),
      onpointermove: (event) => (readout.textContent = describe(nearest(event))),
      onpointerleave: () => (readout.textContent = ""),
    },
    [],
  );

  function mark(tensor) {
    current = tensors.indexOf(tensor);
    const [cx, cy] = points[current] ?? [0, 0];
    fill(ring, { cx, cy, r: current < 0 ? 0 : diameter / 2 + 4 }, []);
    fill(plot, { "aria-valuenow": current + 1, "aria-valuetext": describe(tensor) }, []);
  }
  const key = fill(
    legend(states.map((state) => [state, TENSOR_WORDS[state]])),
    { class: "legend push" },
    [],
  );
  const caption = h("figcaption.row", "Largest error by layer, in execution order", key);
  return { element: h("figure", caption, readout, plot), mark };
}
