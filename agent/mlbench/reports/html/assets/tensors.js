// A comparison of tensors: the plot by layer, the chosen tensor, and the table of all.

const TENSOR_FIELDS = [
  "name",
  "state",
  "error",
  "limit",
  "operator",
  "dtype",
  "shape",
  "file",
  "figures",
  "bad",
  "message",
  "wouldPass",
  "pattern",
];
const FIGURE_NAMES = new Map([
  ["cosine", "Cosine"],
  ["snr_db", "SNR, dB"],
  ["psnr_db", "PSNR, dB"],
  ["top_k_agreement", "Top-k agreement"],
  ["mean_bias_percent", "Mean bias, %"],
]);
const TENSOR_WORDS = {
  failed: "failed",
  downstream: "downstream",
  missing: "missing",
  extra: "extra",
  passed: "passed",
};

function readTensors({ tensors: rows, start }) {
  const seen = new Map();
  return rows.map((row, number) => {
    const tensor = Object.fromEntries(
      TENSOR_FIELDS.map((field, position) => [field, row[position]]),
    );
    for (const field of ["error", "limit"])
      if (tensor[field] != null) tensor[field] = Number(tensor[field]);
    const repeats = seen.get(tensor.name) ?? 0;
    seen.set(tensor.name, repeats + 1);
    return Object.assign(tensor, {
      index: start + number,
      key: repeats ? `${tensor.name}~${repeats}` : tensor.name,
    });
  });
}

const shapeOf = ({ dtype, shape }) => dtype && `${dtype} [${shape.join(", ")}]`;
const unpacked = (text) =>
  new Float32Array(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);

function histogram({ histogram_edges: edges, histogram_counts: counts }, limit) {
  if (!counts.length || edges.length !== counts.length + 1) return null;
  const [width, height] = [260, 190];
  const step = width / counts.length;
  const tall = scale([0, Math.log1p(extent(counts)[1])], [0, height - 18]);
  const bars = counts.map((total, index) => {
    const state =
      limit == null ? "measured" : Number(edges[index + 1]) > limit * 1.0001 ? "failed" : "passed";
    const length = total > 0 ? tall(Math.log1p(total)) : 0;
    const box = {
      x: index * step + 0.5,
      width: Math.max(0.5, step - 1),
      y: height - length,
      height: length,
      rx: 1.5,
    };
    const title = `${plural(total, "value")} from ${figure(edges[index])} to ${figure(edges[index + 1])}`;
    return svg(`rect.solid.${state}`, box, svg("title", title));
  });
  const plot = chart(
    "histogram",
    width,
    height,
    "Histogram of errors",
    svg("path.rule", { d: `M0 18H${width}M0 ${height}H${width}` }),
    label(0, 12, plural(extent(counts)[1], "value")),
    bars,
  );
  const ends = h(
    "div.ramp",
    h("span", figure(edges[0], 3)),
    h("span.middle", figure(edges[edges.length >> 1], 3)),
    h("span", figure(edges.at(-1), 3)),
  );
  return h("figure", h("figcaption", "Errors, counted on a log scale"), plot, ends);
}

function pictures(picture, limit) {
  const [expected, actual, error] = [picture.expected, picture.actual, picture.error].map(unpacked);
  const cells = picture.rows * picture.columns;
  if (
    picture.rows < 1 ||
    !cells ||
    [expected, actual, error].some(({ length }) => length !== cells)
  )
    return null;
  const isBlank = (cell) => error[cell] < 0;
  const grid = { rows: picture.rows, columns: picture.columns, isBlank };
  const held = (values) => values.filter((_, cell) => !isBlank(cell));
  const range = extent([...held(expected), ...held(actual)]);
  const finite = [...expected, ...actual, ...error].every(Number.isFinite);
  const caption = picture.caption + (finite ? "" : " (magenta: NaN or infinite)");
  const readout = h("div.readout", caption);
  const pointAt = (row, column) => {
    const cell = row * picture.columns + column;
    const [want, got, off] = [expected, actual, error].map((values) => figure(values[cell]));
    readout.textContent = isBlank(cell)
      ? caption
      : `row ${row}, column ${column}: expected ${want}, actual ${got}, error ${off}`;
  };
  const maps = h(
    "div.maps",
    { onpointerleave: () => (readout.textContent = caption) },
    heatMap("Expected", expected, grid, range, VALUE_RAMP, pointAt),
    heatMap("Actual", actual, grid, range, VALUE_RAMP, pointAt),
    heatMap("Error", error, grid, [0, extent(error)[1]], ERROR_RAMP, pointAt),
    histogram(picture, limit),
  );
  return h("div", maps, readout);
}

function worstElements(worst) {
  return (
    worst.length > 0 &&
    table(
      [
        { title: "Worst elements", kind: "mono", cell: ([index]) => `[${index.join(", ")}]` },
        { title: "Expected", kind: "number", cell: (element) => element[1] },
        { title: "Actual", kind: "number", cell: (element) => element[2] },
        { title: "Error", kind: "number", cell: (element) => figure(element[3]) },
      ],
      worst,
      { pageSize: 5 },
    )
  );
}

function tensorPanel(tensor, isFirst, detail) {
  const total = tensor.shape.reduce((product, length) => product * length, 1);
  return [
    h(
      "div.row",
      badge(tensor.state, isFirst ? "first divergence" : TENSOR_WORDS[tensor.state]),
      h("h3.mono", tensor.name),
      h("span.muted", [tensor.operator, shapeOf(tensor), tensor.file].filter(Boolean).join(" · ")),
    ),
    tensor.pattern &&
      h("p.note.warning", h("strong", "Pattern: "), tensor.pattern[1] || tensor.pattern[0]),
    facts({
      "Values that differ": tensor.bad > 0 && `${count(tensor.bad)} of ${count(total)}`,
      "Largest error": figure(tensor.error),
      Tolerance: figure(tensor.limit),
      ...Object.fromEntries(
        Object.entries(tensor.figures).map(([name, value]) => [
          FIGURE_NAMES.get(name) ?? name,
          figure(value, 6),
        ]),
      ),
      "Would pass with": tensor.wouldPass && h("code", tensor.wouldPass),
    }),
    detail?.picture && pictures(detail.picture, tensor.limit),
    tensor.message && h("p.muted", tensor.message),
    detail && worstElements(detail.worst),
    !detail &&
      tensor.bad > 0 &&
      tensor.state !== "passed" &&
      h("p.muted", "Only the first failing tensors have maps and worst elements."),
  ];
}

/** `path` is the case's position and the check's, as in the keys of `parts`. */
function comparisonView(path, position) {
  const comparison = parts[`tensors/${path}`];
  if (!comparison) return leftOut("the tensors of this check");
  const tensors = readTensors(comparison);
  const first = tensors.find(({ index }) => index === comparison.first);
  // A case can have several comparisons, and each keeps its own place in the address.
  const [chosenName, queryName, stateName] = ["tensor", "find", "show"].map(
    (name) => name + (position || ""),
  );
  const panel = h("div.stack.ruled.tensor");
  const list = h("div");
  const layers = layerChart(tensors, first, select);
  let current;

  function show(tensor) {
    current = tensor;
    refill(panel, tensorPanel(tensor, tensor === first, parts[`tensor/${path}/${tensor.index}`]));
    layers?.mark(tensor);
    for (const row of list.querySelectorAll("tbody tr"))
      row.setAttribute("aria-current", row.dataset.index === String(tensor.index));
  }
  function select(tensor) {
    remember({ [chosenName]: tensor.key });
    show(tensor);
  }
  function link(tensor) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      select(tensor);
      panel.scrollIntoView({ block: "nearest" });
    };
    return h(
      "a",
      { href: linkTo({ ...Object.fromEntries(address()), [chosenName]: tensor.key }), onclick },
      tensor.name || "(no name)",
    );
  }
  function filter() {
    const [query, states] = [address().get(queryName) ?? "", chosen(stateName)];
    const kept = tensors.filter(
      ({ name, operator, file, state }) =>
        holds(`${name} ${operator} ${file}`, query) && (!states.length || states.includes(state)),
    );
    refill(
      list,
      !kept.length
        ? h("p.muted", "No tensor matches.")
        : table(
            [
              { title: "#", kind: "muted", cell: ({ index }) => count(index + 1) },
              { title: "Tensor", kind: "name", cell: link },
              { title: "Operator", optional: true, cell: ({ operator }) => operator },
              { title: "Type and shape", kind: "muted", cell: shapeOf },
              { title: "Error", kind: "number", cell: ({ error }) => figure(error) },
              { title: "Tolerance", kind: "number", cell: ({ limit }) => figure(limit) },
              {
                title: "Result",
                cell: (tensor) =>
                  badge(
                    tensor.state,
                    tensor === first ? "first divergence" : TENSOR_WORDS[tensor.state],
                  ),
              },
            ],
            kept,
            {
              pageSize: 50,
              rowAttributes: (tensor) => ({
                "data-index": tensor.index,
                "aria-current": tensor === current,
              }),
            },
          ),
    );
  }

  if (!tensors.length) return null;
  const linked = address().get(chosenName);
  show(
    tensors.find(({ key }) => key === linked) ??
      first ??
      tensors.find(({ state }) => state !== "passed") ??
      tensors[0],
  );
  filter();
  const filters = stateFilters(
    stateName,
    tensors.map(({ state }) => state),
    TENSOR_WORDS,
    filter,
  );
  return [
    layers?.element,
    panel,
    tensors.length > 1 && [
      h("div.row.ruled", searchBox(queryName, "Filter tensors", filter), filters),
      list,
    ],
    comparison.total > tensors.length &&
      leftOut(plural(comparison.total - tensors.length, "more tensor")),
  ];
}

/** For the overview: the plot of a case's first failing comparison. It leads to the case. */
function divergencePreview(item) {
  const position = detailsOf(item)?.checks?.findIndex(
    ({ compared, status }) => compared && status === "failed",
  );
  const comparison = parts[`tensors/${item.index}/${position}`];
  if (!comparison) return null;
  const tensors = readTensors(comparison);
  const first = tensors.find(({ index }) => index === comparison.first);
  const open = (tensor) =>
    (location.hash = linkTo({ case: item.id, [`tensor${position || ""}`]: tensor.key }));
  return layerChart(tensors, first, open)?.element;
}
