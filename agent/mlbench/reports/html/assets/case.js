// The page of one case.

const caseLink = (item) => h("a", { href: linkTo({ case: item.id }) }, item.id);
const outcomeBadge = (outcome) => badge(outcome, run.words[outcome]);
const detailsOf = (item) => parts[`case/${item.index}`];

/** Remedies put commands between backticks. */
const remedy = (text) =>
  text &&
  h(
    "p",
    h("strong", "What to do: "),
    text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece)),
  );

function suiteTests({ tests, testCount }) {
  const result = ({ message, details }) => [
    message,
    details && h("details", h("summary.muted", "Details"), lines([details])),
  ];
  return [
    table(
      [
        {
          title: "Test",
          kind: "name",
          cell: ({ classname, name }) => [classname, name].filter(Boolean).join("."),
        },
        { title: "Result", cell: ({ status }) => badge(status, status) },
        { title: "Time", kind: "number", cell: ({ duration_s }) => duration(duration_s) },
        { title: "Message", cell: result },
      ],
      tests,
      { pageSize: 25 },
    ),
    testCount > tests.length && leftOut(plural(testCount - tests.length, "more test")),
  ];
}

function checkCard(item, check, position, said) {
  const details = (check.details ?? []).filter((line) => !said.evidence?.includes(line));
  return h(
    "section.card",
    h(
      "div.row",
      h("h2", `Check: ${check.kind ?? ""}`),
      outcomeBadge(check.status),
      !said.reason?.includes(check.message) && h("span", check.message),
    ),
    lines(details),
    check.compared && comparisonView(`${item.index}/${position}`, position),
    check.sections?.map(sectionView),
    check.tests && suiteTests(check),
  );
}

function attemptsCard(attempts) {
  return card(
    "Attempts",
    table(
      [
        { title: "#", kind: "muted", cell: (attempt) => count(attempts.indexOf(attempt) + 1) },
        { title: "Device", cell: ({ device }) => device },
        { title: "Result", cell: ({ status }) => outcomeBadge(status) },
        { title: "Time", kind: "number", cell: ({ duration_s }) => duration(duration_s) },
        { title: "Cause", cell: ({ message }) => message },
      ],
      attempts,
    ),
  );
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

function logCard(item, { hasLog, logPath }) {
  const log = parts[`log/${item.index}`];
  const whole =
    logPath &&
    h(
      "a.push",
      { href: logPath.split("/").map(encodeURIComponent).join("/") },
      "Open the whole log",
    );
  return (
    hasLog &&
    h(
      "section.card",
      h("div.row", h("h2", "Log"), whole),
      log == null ? leftOut("the log") : lines([log]),
    )
  );
}

function caseView(item) {
  const details = detailsOf(item);
  const about = [item.device, item.seconds > 0 && duration(item.seconds), details?.place]
    .filter(Boolean)
    .join(" · ");
  const title = `${capitalized(run.words[item.outcome])}: ${item.id}`;
  if (!details)
    return banner(
      item.outcome,
      title,
      about,
      item.cause && h("p.lead", item.cause),
      leftOut("the details of this case"),
    );
  return [
    banner(
      item.outcome,
      title,
      about,
      details.reason && h("p.lead", details.reason),
      details.notes?.map((note) => h("p.note.warning", note)),
      lines(details.evidence ?? details.lastWords),
      remedy(details.remedy),
      command("Run it again", details.again),
      command("Open a shell", details.shell),
    ),
    details.checks?.map((check, position) => checkCard(item, check, position, details)),
    parts[`metrics/${item.index}`]?.map(metricCard),
    details.attempts && attemptsCard(details.attempts),
    circumstancesCard(details),
    logCard(item, details),
  ];
}
