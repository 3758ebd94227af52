// The page of the whole run: verdict, causes, the grid of cases by device, metrics and remarks.

import { cases, causes, run } from "../base/data.js";
import { h } from "../base/dom.js";
import { count, dotted, duration, plural } from "../base/format.js";
import { paged } from "../base/table.js";
import { banner, card, leftOut, sign } from "../base/widgets.js";
import { layerPreview } from "../tensors/layers.js";
import { causeCards, whoIs } from "./causes.js";
import { metricsCard } from "./changes.js";
import { gridCard } from "./grid.js";

const FLAG_PREVIEWS = 2;

/** On a narrow screen the groups of causes lie below each other, so these lead to each. */
function groupButtons() {
  const button = ([group, title]) => {
    const total = causes.filter((cause) => cause.group === group).length;
    const onclick = () => document.getElementById(`causes-${group}`).focus();
    const mark = sign(group === "lab" ? "error" : "failed");
    return (
      total > 0 && h("button.small", { onclick }, mark, ` ${title}: ${plural(total, "cause")}`)
    );
  };
  return (
    new Set(causes.map(({ group }) => group)).size > 1 &&
    h("div.row.jumps", Object.entries(run.groups).map(button))
  );
}

function runBanner() {
  const devices = new Set(cases.map(({ device }) => device).filter(Boolean));
  const about = dotted(
    plural(cases.length, "case") + (devices.size ? ` on ${plural(devices.size, "device")}` : ""),
    duration(run.duration_s),
    run.shard && `shard ${run.shard}`,
    run.commit && `commit ${run.commit.slice(0, 10)}`,
    run.started && `${run.started.slice(0, 16).replace("T", " ")} UTC`,
    run.mlbench_version && `mlbench ${run.mlbench_version}`,
  );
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
    about,
    run.note && h("p", run.note),
    h("div.shares", shares),
    groupButtons(),
  );
}

function remarksCard(key, title, /** @type {Remark[]} */ remarks, previews = 0) {
  const list = h("ul.stack.plain");
  const entry = ([number, [message, members]]) =>
    h(
      "li",
      h("p", message),
      h("div.row", whoIs(members)),
      number < previews && layerPreview(cases[members[0]]),
    );
  const more = paged(list, [...remarks.entries()], entry, key, 10);
  return (
    remarks.length > 0 &&
    card(title, list, more, remarks.length >= run.mostRemarks && leftOut("any further lines"))
  );
}

export function overview() {
  return [
    runBanner(),
    causeCards(),
    gridCard(),
    metricsCard(),
    remarksCard("flags", "Passed with a flag", run.flags, FLAG_PREVIEWS),
    remarksCard("warnings", "Warnings", run.warnings),
    remarksCard("skips", "Skipped", run.skips),
  ];
}
