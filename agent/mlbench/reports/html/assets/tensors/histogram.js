// How the errors of one tensor are spread.

import { extent, label, scale } from "../base/charts.js";
import { h, svg } from "../base/dom.js";
import { figure, plural } from "../base/format.js";
import { plot } from "../base/plot.js";

function histogramBins({ histogram_edges: edges, histogram_counts: counts, exact }, limit) {
  const bins = counts.map((total, index) => {
    const [low, high] = [Number(edges[index]), Number(edges[index + 1])];
    // The limit runs through a `measured` bar, whose values may lie on either side.
    let state = "measured";
    if (limit != null && high <= limit * 1.0001) state = "passed";
    else if (limit != null && low >= limit && (low > 0 || exact > 0)) state = "failed";
    return {
      total: index ? total : total - exact,
      state,
      high,
      range: `off by ${figure(low)} to ${figure(high)}`,
    };
  });
  return exact > 0 ? [{ total: exact, state: "passed", high: 0, range: "exact" }, ...bins] : bins;
}

/** `limit` is that of each element, or null where the tensor is judged as a whole. */
export function histogram(picture, limit) {
  const { histogram_edges: edges, histogram_counts: counts } = picture;
  if (!counts.length || edges.length !== counts.length + 1) return null;
  const bins = histogramBins(picture, limit);
  const [top, bottom] = [22, 132];
  const tall = scale([0, Math.log1p(extent(bins.map(({ total }) => total))[1])], [0, bottom - top]);

  function draw(width) {
    const step = width / bins.length;
    const lengths = bins.map(({ total }) => (total > 0 ? tall(Math.log1p(total)) : 0));
    const within = limit == null ? -1 : bins.findIndex(({ high }) => high > limit * 1.0001);
    const at = step * (within + (bins[within]?.state === "measured" ? 0.5 : 0));
    const leftward = at > width / 2;
    const content = [
      svg("path.rule", { d: `M0 ${bottom}H${width}` }),
      bins.map(({ state }, index) => {
        const box = { x: index * step + 1, width: Math.max(0.5, step - 2), rx: 1.5 };
        return svg(`rect.solid.${state}`, {
          ...box,
          y: bottom - lengths[index],
          height: lengths[index],
        });
      }),
      within >= 0 && [
        svg("path.limit", { d: `M${at} 2V${bottom}` }),
        label(
          at + (leftward ? -6 : 6),
          12,
          `limit ${figure(limit)}`,
          leftward ? "end" : "start",
          "strong",
        ),
      ],
      label(0, bottom + 15, picture.exact > 0 ? "exact" : figure(edges[0], 3)),
      label(
        width - step * (counts.length - (counts.length >> 1)),
        bottom + 15,
        figure(edges[counts.length >> 1], 3),
        "middle",
      ),
      label(width, bottom + 15, figure(edges.at(-1), 3), "end"),
    ];
    const spots = bins.flatMap(({ total, range }, index) =>
      total > 0
        ? {
            x: (index + 0.5) * step,
            y: bottom - lengths[index],
            text: `${plural(total, "value")}: ${range}`,
          }
        : [],
    );
    return { content, spots };
  }
  const title = "Values by their error, on logarithmic scales";
  return h(
    "figure",
    h("figcaption", title),
    plot({ kind: "histogram", height: bottom + 20, title, draw }).element,
  );
}
