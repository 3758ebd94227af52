// The page of one case.

import { detailsOf, deviceName, metricsOf, parts, run } from "../base/data.js";
import { h } from "../base/dom.js";
import { capitalized, dotted, duration, figure, plural, size } from "../base/format.js";
import { table } from "../base/table.js";
import {
  badge,
  banner,
  card,
  command,
  facts,
  fileLink,
  leftOut,
  lines,
  outcomeBadge,
  remedy,
  sinceBadge,
} from "../base/widgets.js";
import { comparisonView } from "../tensors/comparison.js";
import { metricCard } from "./metrics.js";
import { sectionView } from "./sections.js";

function suiteTests({ tests, testCount }, key) {
  const result = ({ message, details }) =>
    (message || details) && [
      message,
      details && h("details", h("summary.muted", "Details"), lines([details])),
    ];
  /** @type {Column<any>[]} */
  const columns = [
    {
      title: "Test",
      kind: "name",
      cell: ({ classname, name }) => [classname, name].filter(Boolean).join("."),
    },
    { title: "Result", kind: "bare", cell: ({ status }) => badge(status, status) },
    {
      title: "Time",
      kind: "number",
      cell: (test) => duration(test.duration_s),
      sort: (test) => test.duration_s,
    },
    { title: "Message", kind: "bare", optional: true, cell: result },
  ];
  return [
    table(key, columns, tests, { pageSize: 25 }),
    testCount > tests.length && leftOut(plural(testCount - tests.length, "more test")),
  ];
}

function checkCard(item, check, position, said) {
  const [own, endToEnd] = [`${position}`, `${position}-end`];
  return h(
    "section.card",
    h(
      "div.row",
      h("h2", `Check: ${check.kind ?? ""}`),
      outcomeBadge(check.status),
      !said.reason?.includes(check.message) && h("span", check.message),
    ),
    lines(check.details?.filter((line) => !said.evidence?.includes(line))),
    said.layers?.includes(own) && comparisonView(item, own),
    said.layers?.includes(endToEnd) && [
      h("h2.ruled", "End to end"),
      comparisonView(item, endToEnd),
    ],
    check.sections?.map((section, number) => sectionView(section, `section${position}-${number}`)),
    check.tests && suiteTests(check, `tests${position}`),
  );
}

function attemptsCard(attempts) {
  const entry = ({ device, status, duration_s, message, log, last_lines }, index) =>
    h(
      `li.stack.attempt.${status}`,
      h(
        "div.row",
        h("strong", `Attempt ${index + 1}`),
        outcomeBadge(status),
        h("span.muted", dotted(device, duration(duration_s))),
        h("span", message),
        h("span.push", fileLink(log, `Log of attempt ${index + 1}`)),
      ),
      lines(last_lines),
    );
  return card("Attempts", h("ol.stack.plain", attempts.map(entry)));
}

function circumstancesCard(details) {
  const device = parts[`facts/${details.facts}`] ?? {};
  const health = details.health ?? {};
  const known = facts({
    Kind: device.kind,
    Model: device.model,
    SoC: device.soc,
    System: device.android ? `Android ${device.android}` : device.os,
    ABIs: device.abis?.join(", "),
    Address: device.address,
    Battery: health.battery_percent != null && `${health.battery_percent}%`,
    Temperature: health.temperature_c != null && `${figure(health.temperature_c)} °C`,
    "Battery temperature":
      health.battery_temperature_c != null && `${figure(health.battery_temperature_c)} °C`,
    Throttling: health.thermal_status > 0 && `level ${health.thermal_status}`,
    "Free space": health.free_bytes != null && size(health.free_bytes),
    "Waited for the device": health.waited_s && duration(health.waited_s),
    Sent: details.sent_bytes && size(details.sent_bytes),
    "Already on the device": details.cached_bytes && size(details.cached_bytes),
    "Exit code": details.exit_code != null && String(details.exit_code),
    Tags: details.tags?.join(", "),
  });
  return known && card("Device and run", known);
}

function logCard(item, { hasLog, logPath, attempts }) {
  const log = parts[`log/${item.index}`];
  const whole = h("span.push", fileLink(logPath, "Open the whole log"));
  const title = h("h2", attempts ? "Log of the attempt that decided" : "Log");
  return (
    hasLog &&
    h("section.card", h("div.row", title, whole), log == null ? leftOut("the log") : lines([log]))
  );
}

export function caseView(/** @type {Case} */ item) {
  const details = detailsOf(item);
  const about = dotted(
    deviceName(item),
    item.seconds > 0 && duration(item.seconds),
    details?.place,
  );
  const title = `${capitalized(run.words[item.outcome])}: ${item.id}`;
  if (!details) {
    const cause = item.cause && h("p.lead", item.cause);
    return banner(item.outcome, title, about, cause, leftOut("the details of this case"));
  }
  const isRed = ({ status }) => status === "failed" || status === "error";
  const cards = [
    ...(details.checks ?? []).map((check, at) => [
      isRed(check),
      checkCard(item, check, at, details),
    ]),
    ...metricsOf(item).map((metric, at) => [
      metric.status === "failed",
      metricCard(item, metric, at),
    ]),
  ];
  return [
    banner(
      item.outcome,
      title,
      about,
      details.reason && h("p.lead", details.reason, " ", sinceBadge(details.since)),
      details.notes?.map((note) => h("p.note.warning", note)),
      lines(details.evidence ?? details.lastWords),
      remedy(details.remedy),
      command("Run it again", details.again),
      command("Open a shell", details.shell),
    ),
    cards.sort(([one], [other]) => other - one).map(([, element]) => element),
    details.attempts && attemptsCard(details.attempts),
    details.sections &&
      card(
        "Monitors",
        details.sections.map((each, at) => sectionView(each, `monitor${at}`)),
      ),
    circumstancesCard(details),
    logCard(item, details),
  ];
}
