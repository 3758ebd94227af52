// What profiling checks found: a data pipeline, and the slowest operators of a timeline.

const NODE = { width: 168, height: 96, gapX: 36, gapY: 16 };

/** Gives each operator a row and a depth below the pipeline's end. Data flows from children to parents. */
function layOut(operators) {
  const byId = new Map(operators.map((operator) => [operator.id, operator]));
  const children = new Set(operators.flatMap((operator) => operator.children ?? []));
  const places = new Map();
  let rows = 0;
  function place(operator, depth) {
    if (!operator || places.has(operator.id)) return null;
    const spot = { operator, depth };
    places.set(operator.id, spot);
    const feeding = (operator.children ?? [])
      .map((id) => place(byId.get(id), depth + 1))
      .filter(Boolean);
    spot.row = feeding.length ? (feeding[0].row + feeding.at(-1).row) / 2 : rows++;
    return spot;
  }
  for (const operator of [...operators.filter(({ id }) => !children.has(id)), ...operators])
    place(operator, 0);
  return { places, rows, depth: extent([...places.values()].map(({ depth }) => depth))[1] };
}

function gauge(y, name, share, text, state) {
  const length = NODE.width - 100;
  const box = { x: 52, y: y - 7, height: 6, rx: 3 };
  return [
    label(10, y, name),
    share != null && [
      svg("rect.track", { ...box, width: length }),
      svg(`rect.solid.${state}`, { ...box, width: length * Math.max(0, Math.min(1, share || 0)) }),
    ],
    label(NODE.width - 10, y, text, "end"),
  ];
}

function operatorNode(
  { id, type, workers, queue_fill: queue, cpu_percent: cpu, bottleneck },
  x,
  y,
  busiest,
) {
  const state = bottleneck ? "failed" : "measured";
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    svg("title", `${type} ${id}`),
    svg(`rect.node.${state}`, { width: NODE.width, height: NODE.height, rx: 9 }),
    label(10, 22, clipped(type, 19), "start", "strong"),
    label(10, 39, `id ${id}${workers ? ` · ${plural(workers, "worker")}` : ""}`),
    bottleneck && label(0, -6, "bottleneck", "start", "toned failed"),
    gauge(64, "queue", queue, queue == null ? "inline" : `${Math.round(queue * 100)}%`, state),
    gauge(
      83,
      "CPU",
      cpu == null ? null : cpu / busiest,
      cpu == null ? "not sampled" : `${figure(cpu, 3)}%`,
      state,
    ),
  );
}

function pipelineView(operators, note) {
  const { places, rows, depth } = layOut(operators);
  const x = (spot) => 1 + (depth - spot.depth) * (NODE.width + NODE.gapX);
  const y = (spot) => 18 + spot.row * (NODE.height + NODE.gapY + 8);
  const spots = [...places.values()];
  const edges = spots.flatMap((to) =>
    (to.operator.children ?? [])
      .filter((id) => places.has(id))
      .map((id) => {
        const [x1, y1, x2, y2] = [
          x(places.get(id)) + NODE.width,
          y(places.get(id)) + NODE.height / 2,
          x(to) - 2,
          y(to) + NODE.height / 2,
        ];
        return svg("path.edge", {
          d: `M${x1} ${y1}C${x1 + 20} ${y1} ${x2 - 26} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4`,
        });
      }),
  );
  const busiest = Math.max(100, extent(operators.map((operator) => operator.cpu_percent))[1]);
  const description = `Pipeline of ${operators.map(({ type }) => type).join(", ")}`;
  const plot = chart(
    "pipeline",
    (depth + 1) * (NODE.width + NODE.gapX) - NODE.gapX + 2,
    rows * (NODE.height + NODE.gapY + 8),
    description,
    edges,
    spots.map((spot) => operatorNode(spot.operator, x(spot), y(spot), busiest)),
  );
  return [h("div.scroll", { tabindex: 0 }, plot), note && h("p.note.warning", note)];
}

function slowestOperators(operators) {
  const longest = extent(operators.map((operator) => operator.total_ms))[1];
  return table(
    [
      { title: "Slowest operators", kind: "name", cell: ({ name }) => name },
      { title: "Calls", kind: "number", cell: (operator) => count(operator.count) },
      { title: "Total", kind: "number", cell: ({ total_ms }) => quantity(total_ms, "ms") },
      {
        title: "Against the slowest",
        cell: ({ total_ms }) =>
          h("div.bar", { style: { width: `${(100 * total_ms) / longest}%` } }),
      },
    ],
    operators,
    { pageSize: 20 },
  );
}
