// Numbers and text, as the page writes them.

export const count = (value) => value.toLocaleString("en-US");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const clipped = (text, width) =>
  text.length > width ? `${text.slice(0, width - 1)}…` : text;
export const holds = (text, query) => text.toLowerCase().includes(query.toLowerCase());
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** NaN and the infinities arrive as text. */
export function figure(value, digits = 4) {
  if (value == null) return "";
  const number = Number(value);
  const size = Math.abs(number);
  if (!Number.isFinite(number) || number === 0) return String(number);
  if (size < 1e-3 || size >= 1e9) return number.toExponential(digits - 2).replace(/\.?0*e\+?/, "e");
  return size >= 1e4 ? count(Math.round(number)) : String(Number(number.toPrecision(digits)));
}

export function duration(seconds) {
  if (!(seconds >= 59.95)) return `${Number(seconds).toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function size(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10)));
  return `${figure(bytes / 1024 ** power, 3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const quantity = (value, unit = "") => `${figure(value)} ${unit}`.trim();
export const percentChange = (ratio) =>
  Number(ratio) === Infinity
    ? "from 0"
    : `${ratio >= 1 ? "+" : ""}${((ratio - 1) * 100).toFixed(1)}%`;
export const dotted = (...pieces) => pieces.filter(Boolean).join(" · ");
export const someOf = (names, shown, noun) =>
  names.slice(0, shown).join(", ") +
  (names.length > shown ? ` and ${plural(names.length - shown, `more ${noun}`)}` : "");
