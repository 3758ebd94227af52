// The criteria that judge tensors: what each measures, and how it lies on an axis.

import { figure } from "../base/format.js";
import { clamped } from "../base/plot.js";

/** `rise` grows as the value gets worse, and is -Infinity for a perfect match. */
const LOGARITHMIC = { rise: Math.log10, value: (rise) => 10 ** rise, decades: true };
const NEAR_ONE = {
  rise: (value) => Math.log10(Math.max(0, 1 - value)),
  value: (rise) => 1 - 10 ** rise,
  decades: true,
  least: true,
};
const RISING = { rise: (value) => value, value: (rise) => rise };
const FALLING = { rise: (value) => -value, value: (rise) => -rise, least: true };

const CRITERIA = new Map(
  Object.entries({
    max_err: ["Largest error", LOGARITHMIC, "|a − b| / max(|a|, |b|, 1) of the worst element."],
    error: [
      "Largest error",
      LOGARITHMIC,
      "That of the worst element, on the scale of the tensor's tolerance.",
    ],
    rtol: [
      "Error over atol and rtol",
      LOGARITHMIC,
      "|a − b| / (atol + rtol × |expected|) of the worst element.",
    ],
    int_tolerance: ["Integer difference", LOGARITHMIC, "|a − b| of the worst element."],
    max_ulp: [
      "Distance in ULP",
      LOGARITHMIC,
      "How many representable values the worst element is off.",
    ],
    max_mismatch: [
      "Share that differs",
      LOGARITHMIC,
      "The share of elements, or rows, past the tolerance.",
    ],
    min_cosine: [
      "Cosine",
      NEAR_ONE,
      "The cosine of the angle between the whole tensors. It is blind to scale.",
    ],
    min_snr_db: ["SNR", FALLING, "The expected values' power over the error's, in decibels.", "dB"],
    min_psnr_db: [
      "PSNR",
      FALLING,
      "The largest expected value, squared, over the error's power, in decibels.",
      "dB",
    ],
    top_k: [
      "Top-k agreement",
      FALLING,
      "The share of rows whose k largest values lie at the same places.",
    ],
    max_mean_bias_percent: [
      "Mean bias",
      LOGARITHMIC,
      "The mean relative error of the elements that differ.",
      "%",
    ],
    max_kl: [
      "KL divergence",
      LOGARITHMIC,
      "Of the softmax over the last axis, as a mean over rows.",
      "nats",
    ],
    min_accuracy: ["Accuracy", FALLING, "The share of rows whose largest value is at the label."],
    max_accuracy_drop: [
      "Accuracy drop",
      RISING,
      "The expected side's accuracy less the actual side's.",
    ],
    max_perplexity_ratio: [
      "Perplexity ratio",
      RISING,
      "The actual side's perplexity over the expected side's.",
    ],
    own_error: [
      "Own error",
      LOGARITHMIC,
      "The operator's error on the inputs that the device gave it, over the most that rounding in its precision explains.",
      "×",
    ],
  }),
);

/** @returns {{title: string, axis: typeof LOGARITHMIC & {least?: boolean}, meaning: string, unit: string}} */
export function criterionNamed(option) {
  /** @type {any[]} */
  const [title, axis, meaning, unit = ""] = CRITERIA.get(option) ?? [
    option,
    option.startsWith("min_") ? FALLING : RISING,
    "",
  ];
  return { title, axis, meaning, unit };
}

export function criterionValue(option, value) {
  const { axis, unit } = criterionNamed(option);
  if (value == null || Number.isNaN(value)) return figure(value);
  // A cosine's news is in its last digits.
  const nines = axis === NEAR_ONE ? clamped(Math.floor(-axis.rise(value)), 0, 12) : 0;
  return `${figure(value, 4 + nines)}${unit.length > 1 ? " " : ""}${unit}`;
}

/** How far past its limit it is, on its axis: negative within the limit. */
export function excess(/** @type {Criterion} */ { option, value, limit, passed }) {
  const { rise } = criterionNamed(option).axis;
  const past = limit == null ? Number.NaN : rise(value) - rise(limit);
  return Number.isNaN(past) ? (passed ? -Infinity : Infinity) : past;
}

export function margin(/** @type {Criterion} */ criterion) {
  const { axis, unit } = criterionNamed(criterion.option);
  if (axis.rise(criterion.value) === -Infinity) return "exact";
  const past = excess(criterion);
  if (!Number.isFinite(past)) return "";
  const amount = axis.decades
    ? `${figure(10 ** Math.abs(past), 3)}×`
    : `${figure(Math.abs(past), 3)} ${unit}`;
  return past === 0 ? "at the limit" : `${amount.trim()} ${past > 0 ? "past" : "to spare"}`;
}

export const limitText = (/** @type {Criterion} */ { option, limit }) =>
  limit == null
    ? ""
    : `${criterionNamed(option).axis.least ? "≥" : "≤"} ${criterionValue(option, limit)}`;

/** The one that failed, or else the one nearest to failing. */
export const deciding = (/** @type {Tensor} */ { criteria }) =>
  criteria.find(({ passed }) => !passed) ?? criteria[0];
