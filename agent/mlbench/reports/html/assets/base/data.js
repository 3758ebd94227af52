// The run that the page holds.

/** @type {{run: Run, parts: Record<string, any>}} */
const data = JSON.parse(document.getElementById("data").textContent);
export const run = data.run;
export const parts = data.parts;

/** @type {Case[]} */
export const cases = run.cases.map(([id, outcome, column, seconds, tag], index) => {
  const device = column === run.noDevice ? "" : run.devices[column];
  return { id, outcome, column, seconds, tag, index, device, model: run.models[column] };
});

/** @type {Cause[]} */
export const causes = run.causes.map(([message, members, group, since, shared], index) => {
  for (const member of members) cases[member].cause = message;
  return { index, message, members, group, since, shared };
});

export const detailsOf = (/** @type {Case} */ item) => parts[`case/${item.index}`];
/** @type {(item: Case) => Metric[]} */
export const metricsOf = (item) => parts[`metrics/${item.index}`] ?? [];
export const deviceName = ({ device, model }) =>
  model && model !== device ? `${device} (${model})` : device;
