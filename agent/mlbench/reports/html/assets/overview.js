// The page of the whole run: verdict, causes, the grid of cases by device, metrics and remarks.

const DENSE_COLUMNS = 8;
const PREVIEWS = 2;

function runBanner() {
  const devices = new Set(cases.map(({ device }) => device).filter(Boolean));
  const about = [
    plural(cases.length, "case") + (devices.size ? ` on ${plural(devices.size, "device")}` : ""),
    duration(run.duration_s),
    run.shard && `shard ${run.shard}`,
    run.commit && `commit ${run.commit.slice(0, 10)}`,
    run.started && `${run.started.slice(0, 16).replace("T", " ")} UTC`,
    run.mlbench_version && `mlbench ${run.mlbench_version}`,
  ];
  const shares = Object.keys(run.words).map((outcome) => {
    const total = cases.filter((item) => item.outcome === outcome).length;
    return (
      total > 0 &&
      h(`div.${outcome}`, {
        style: { flex: total },
        title: `${run.words[outcome]}: ${count(total)}`,
      })
    );
  });
  const [, verdict, counts] = run.headline.match(/^(.*?)( \([^()]*\))?$/s);
  return banner(
    run.status,
    [verdict, counts && h("span.counts", counts)],
    about.filter(Boolean).join(" · "),
    run.note && h("p", run.note),
    h("div.shares", shares),
  );
}

function whoIs(members) {
  const shown = members
    .slice(0, 4)
    .map((index) =>
      h(
        "span",
        h("span.mono", caseLink(cases[index])),
        cases[index].device && h("span.muted", ` on ${cases[index].device}`),
      ),
    );
  return [
    shown,
    members.length > shown.length &&
      h("span.muted", `and ${count(members.length - shown.length)} more`),
  ];
}

function causeEntry([message, members], number) {
  const first = cases[members[0]];
  const details = detailsOf(first) ?? {};
  const all =
    members.length > 1 &&
    h("a", { href: linkTo({ cause: number + 1 }) }, plural(members.length, "case"));
  return h(
    `article.stack.cause.${first.outcome}`,
    h("div.row", outcomeBadge(first.outcome), h("h3", message), all),
    h("div.row", whoIs(members)),
    lines((details.evidence ?? details.lastWords)?.slice(0, 6)),
    number < PREVIEWS && divergencePreview(first),
    remedy(details.remedy),
    command("Run it again", details.again),
  );
}

function causesCard() {
  const holder = h("div.stack");
  const more = paged(
    holder,
    [...run.causes.entries()],
    ([number, cause]) => causeEntry(cause, number),
    5,
  );
  return (
    run.causes.length > 0 &&
    card(run.causes.length > 1 ? `${count(run.causes.length)} causes` : "Cause", holder, more)
  );
}

function gridCell(item, dense) {
  const description = `${item.id}${item.device ? ` on ${item.device}` : ""}: ${run.words[item.outcome]}`;
  const text = item.outcome === "passed" ? duration(item.seconds) : run.words[item.outcome];
  const attributes = {
    href: linkTo({ case: item.id }),
    title: item.cause ?? description,
    "aria-label": description,
  };
  return h(`a.badge.${item.outcome}`, attributes, sign(item.outcome), !dense && text);
}

function gridTable() {
  const [query, outcomes, device] = [
    address().get("q") ?? "",
    chosen("status"),
    address().get("device"),
  ];
  const cause = run.causes[Number(address().get("cause")) - 1];
  const sharing = cause && new Set(cause[1]);
  const wanted = (item) =>
    (!outcomes.length || outcomes.includes(item.outcome)) &&
    (!device || run.devices[item.column] === device) &&
    (!sharing || sharing.has(item.index)) &&
    holds(`${item.id} ${item.device} ${item.cause ?? ""}`, query);
  const rows = run.rows
    .map(([name, members]) => ({
      name: name ?? cases[members[0]].id,
      items: members.map((index) => cases[index]).filter(wanted),
    }))
    .filter(({ items }) => items.length);
  if (!rows.length) return h("p.muted", "No case matches.");
  const isRed = ({ items }) => items.some((item) => item.cause != null);
  if (rows.length > PAGE_ROWS) rows.sort((one, other) => isRed(other) - isRed(one));
  const used = new Set(rows.flatMap(({ items }) => items.map(({ column }) => column)));
  const dense = used.size > DENSE_COLUMNS;
  const names = { title: "Case", kind: "name", cell: ({ name }) => name };
  if (dense && rows.flatMap(({ items }) => items).length < 2 * rows.length) {
    // On a pool of twins the grid would be nearly empty, and too wide to see.
    const results = {
      title: "Result",
      cell: ({ items }) => items.map((item) => gridCell(item, false)),
    };
    const devices = {
      title: "Device",
      cell: ({ items }) => items.map(({ device }) => device).join(", "),
    };
    return table([names, results, devices], rows, { kind: "grid" });
  }
  const columns = run.devices.flatMap((title, column) =>
    used.has(column)
      ? [
          {
            title,
            cell: ({ items }) =>
              items.filter((item) => item.column === column).map((item) => gridCell(item, dense)),
          },
        ]
      : [],
  );
  return table([names, ...columns], rows, { kind: dense ? "grid dense" : "grid" });
}

function gridCard() {
  const holder = h("div");
  const redraw = () => refill(holder, gridTable());
  const onchange = ({ target }) => {
    remember({ device: target.value });
    redraw();
  };
  const devices = h(
    "select",
    { "aria-label": "Device", onchange },
    h("option", { value: "" }, "All devices"),
    run.devices.map((name) =>
      h("option", { value: name, selected: name === address().get("device") ? "" : null }, name),
    ),
  );
  const cause = run.causes[Number(address().get("cause")) - 1];
  const filters = stateFilters(
    "status",
    cases.map(({ outcome }) => outcome),
    run.words,
    redraw,
  );
  return (
    cases.length > 0 &&
    h(
      "section.card",
      { id: "cases" },
      h("div.row", h("h2", "Cases"), searchBox("q", "Filter cases", redraw), devices),
      h("div.row", filters),
      cause &&
        h(
          "p.note.measured",
          `Only those with this cause: ${cause[0]} `,
          h("a", { href: "#" }, "Show all"),
        ),
      redraw(),
    )
  );
}

function metricsCard() {
  const order = ["failed", "slower", "inconclusive", "faster", "unchanged", "measured"];
  const rank = ([, metric]) => order.indexOf(metricState(metric));
  const pairs = cases.flatMap((item) =>
    (parts[`metrics/${item.index}`] ?? []).map((metric) => [item, metric]),
  );
  const absent = run.noBaseline.map(([why, members]) =>
    h("p.note.warning", h("strong", `No baseline for ${plural(members.length, "case")}: `), why),
  );
  return (
    pairs.length > 0 &&
    card(
      "Metrics",
      absent.slice(0, 5),
      metricsTable(pairs.sort((one, other) => rank(one) - rank(other))),
      !cases.every(detailsOf) && leftOut("the metrics of some cases"),
    )
  );
}

function remarksCard(title, remarks, previews = 0) {
  const list = h("ul.stack.plain");
  const more = paged(
    list,
    [...remarks.entries()],
    ([number, [message, members]]) =>
      h(
        "li",
        h("p", message),
        h("div.row", whoIs(members)),
        number < previews && divergencePreview(cases[members[0]]),
      ),
    10,
  );
  return (
    remarks.length > 0 &&
    card(title, list, more, remarks.length >= run.mostRemarks && leftOut("any further lines"))
  );
}

function overview() {
  return [
    runBanner(),
    causesCard(),
    gridCard(),
    metricsCard(),
    remarksCard("Passed with a flag", run.flags, PREVIEWS),
    remarksCard("Warnings", run.warnings),
    remarksCard("Skipped", run.skips),
  ];
}
