// The sections by which any check shows details: text, tables, bars, diagrams and files.

import { chart, extent, label } from "../base/charts.js";
import { h, scrollable, svg } from "../base/dom.js";
import { clipped, count, figure, quantity } from "../base/format.js";
import { bar, table } from "../base/table.js";
import { badge, fileLink, leftOut, lines } from "../base/widgets.js";

const NODE = { width: 168, gapX: 36, gapY: 24, head: 50, gauge: 20 };

/** Gives each node a row, and a depth counted back from the nodes that feed nothing. */
function layOut(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const feeding = new Set(nodes.flatMap((node) => node.inputs));
  const places = new Map();
  let rows = 0;
  function place(node, depth) {
    if (!node || places.has(node.id)) return null;
    const spot = { node, depth, row: 0 };
    places.set(node.id, spot);
    const inputs = node.inputs.map((id) => place(byId.get(id), depth + 1)).filter(Boolean);
    spot.row = inputs.length ? (inputs[0].row + inputs.at(-1).row) / 2 : rows++;
    return spot;
  }
  for (const node of [...nodes.filter(({ id }) => !feeding.has(id)), ...nodes]) place(node, 0);
  return { places, rows, depth: extent([...places.values()].map(({ depth }) => depth))[1] };
}

function gauge({ label: name, value, note }, y, state) {
  const length = NODE.width - 100;
  const box = { x: 52, y: y - 7, height: 6, rx: 3 };
  return [
    label(10, y, name),
    value > 0 && [
      svg("rect.track", { ...box, width: length }),
      svg(`rect.solid.${state}`, { ...box, width: length * Math.min(1, value) }),
    ],
    label(NODE.width - 10, y, note, "end"),
  ];
}

function nodeBox(node, x, y, height) {
  const state = node.marked ? "failed" : "measured";
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    svg("title", `${node.label} ${node.note}`),
    svg(`rect.node.${state}`, { width: NODE.width, height, rx: 9 }),
    label(10, 22, clipped(node.label, 18), "start", "strong"),
    label(10, 39, clipped(node.note, 24)),
    node.marked && label(0, -6, "at fault", "start", "toned failed"),
    node.gauges.map((each, index) => gauge(each, NODE.head + 12 + index * NODE.gauge, state)),
  );
}

function diagram({ title, nodes, note }) {
  const { places, rows, depth } = layOut(nodes);
  const height = NODE.head + NODE.gauge * extent(nodes.map(({ gauges }) => gauges.length))[1];
  const x = (spot) => 1 + (depth - spot.depth) * (NODE.width + NODE.gapX);
  const y = (spot) => 18 + spot.row * (height + NODE.gapY);
  const spots = [...places.values()];
  const edge = (from, to) => {
    const [x1, y1] = [x(from) + NODE.width, y(from) + height / 2];
    const [x2, y2] = [x(to) - 2, y(to) + height / 2];
    const d = `M${x1} ${y1}C${x1 + 20} ${y1} ${x2 - 26} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4`;
    return svg("path.edge", { d });
  };
  const drawing = chart(
    "diagram",
    (depth + 1) * (NODE.width + NODE.gapX) - NODE.gapX + 2,
    rows * (height + NODE.gapY),
    `${title}: ${nodes.map((node) => node.label + (node.marked ? " (at fault)" : "")).join(", ")}`,
    spots.map((to) => to.node.inputs.map((id) => places.has(id) && edge(places.get(id), to))),
    spots.map((spot) => nodeBox(spot.node, x(spot), y(spot), height)),
  );
  return [scrollable(h("div.scroll", drawing)), note && h("p.note.warning", note)];
}

function bars({ bars: amounts, unit }, key) {
  const longest = extent(amounts.map(({ value }) => Math.abs(value)))[1] || 1;
  return table(
    key,
    [
      {
        title: "Name",
        kind: "name",
        cell: (each) => [each.label, each.marked && [" ", badge("failed", "at fault")]],
      },
      { title: "Amount", kind: "number", cell: ({ value }) => quantity(value, unit) },
      {
        title: "Against the largest",
        kind: "wide",
        cell: ({ value, marked }) => bar(value, longest, marked ? "failed" : "measured"),
      },
      { title: "Note", kind: "muted", optional: true, cell: ({ note }) => note },
    ],
    /** @type {any[]} */ (amounts),
    { pageSize: 20 },
  );
}

const cellText = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? figure(value) : String(value ?? "");

function plainTable({ columns, rows }, key) {
  const column = (title, index) => ({
    title,
    kind: rows.some((row) => typeof row[index] === "number") ? "number" : "",
    cell: (row) => cellText(row[index]),
  });
  return table(key, columns.map(column), rows, { pageSize: 20 });
}

const SECTIONS = {
  text: ({ text }) => lines([text]),
  table: plainTable,
  bars,
  diagram,
  file: ({ href, path }) => h("p.mono", fileLink(href, path) || path),
};

export const sectionView = (section, key) =>
  h(
    "figure",
    section.title && h("figcaption", section.title),
    SECTIONS[section.kind](section, key),
    section.more > 0 && leftOut(`${count(section.more)} more`),
  );
