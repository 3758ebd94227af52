// Reads the tensors of a comparison, or the operators of a replay, from the page's data.

import { parts } from "../base/data.js";
import { badge } from "../base/widgets.js";

function stateWords({ replay, graph }) {
  return {
    failed: replay ? "culprit" : "failed",
    downstream: graph ? "downstream" : "fails later",
    missing: "missing",
    unjudged: "not judged",
    extra: "extra",
    passed: "passed",
  };
}

/** `path` is the case's position and the check's key, as in the keys of `parts`. */
export function readListing(path) {
  const stored = parts[`tensors/${path}`];
  if (!stored) return null;
  const words = stateWords(stored);
  const seen = new Map();
  /** @type {Tensor[]} */
  const tensors = stored.rows.map((row, number) => {
    const tensor = Object.fromEntries(row.map((value, at) => [stored.fields[at], value]));
    const repeats = seen.get(tensor.name) ?? 0;
    seen.set(tensor.name, repeats + 1);
    const index = stored.start + number;
    return Object.assign(tensor, {
      index,
      key: repeats ? `${tensor.name}~${repeats}` : tensor.name,
      // A replay judges operators, and has each one's name in the place of a file.
      title: (stored.replay && tensor.file) || tensor.name,
      word: index === stored.first && !stored.replay ? "first divergence" : words[tensor.state],
      criteria: (tensor.criteria ?? []).map(([option, value, limit, passed]) => ({
        option,
        value: Number(value),
        limit: limit == null ? null : Number(limit),
        passed,
      })),
    });
  });
  const first = tensors.find(({ index }) => index === stored.first);
  const options = [first ?? [], tensors]
    .flat()
    .flatMap(({ criteria }) => criteria.map(({ option }) => option));
  return {
    path,
    tensors,
    first,
    words,
    options: [...new Set(options)],
    replay: stored.replay,
    total: stored.total,
  };
}

export const shapeOf = (/** @type {Tensor} */ { dtype, shape }) =>
  dtype && `${dtype} [${(shape ?? []).join(", ")}]`;
export const tensorBadge = (/** @type {Tensor} */ { state, word }) => badge(state, word);
