// What broke, and whose it is: the first screen of a red run.

import { address, chosen, linkTo, remember } from "../base/address.js";
import { cases, causes, detailsOf, deviceName, parts, run } from "../base/data.js";
import { h, refill } from "../base/dom.js";
import { dotted, plural, someOf } from "../base/format.js";
import { paged } from "../base/table.js";
import {
  caseLink,
  command,
  copyButton,
  fileLink,
  lines,
  remedy,
  sign,
  sinceBadge,
} from "../base/widgets.js";
import { layerPreview } from "../tensors/layers.js";

const CAUSES_OPEN_AT_FIRST = 3;
const CAUSES_IN_A_PAGE = 10;
const BRIEF_READINGS = 4;
const GROUP_NOTES = { lab: "No verdict on the model", base: "Not from this change" };

/** The numbers of the open causes, from 1. */
function openCauses() {
  if (address().has("open")) return chosen("open");
  return causes.length <= CAUSES_OPEN_AT_FIRST ? causes.map(({ index }) => String(index + 1)) : [];
}

/** A host's model is the whole name of its processor, which would crowd out the cause. */
const shortDeviceName = (item) => (deviceName(item).length > 36 ? item.device : deviceName(item));

export function whoIs(members, shown = 4) {
  const one = (item) =>
    h("span", caseLink(item), item.device && h("span.muted", ` on ${shortDeviceName(item)}`));
  return [
    members.slice(0, shown).map((index) => one(cases[index])),
    members.length > shown && h("span.muted", `and ${plural(members.length - shown, "more case")}`),
  ];
}

function whereOf(/** @type {Cause} */ { index, members, shared }) {
  if (members.length === 1) return whoIs(members);
  const named = (name) => [...new Set(members.map((at) => name(cases[at])))].filter(Boolean);
  // The models of several devices would take a line of their own.
  const devices = named(shortDeviceName)[1]
    ? named(({ device }) => device)
    : named(shortDeviceName);
  return [
    shared && h("strong.shared", shared),
    h(
      "span",
      h("a", { href: linkTo({ cause: index + 1 }) }, plural(members.length, "case")),
      devices.length > 0 && h("span.muted", ` on ${someOf(devices.sort(), 3, "device")}`),
    ),
  ];
}

/** A line for each way in which the cause shows, with its case where there are several ways. */
export function readingList(readings, shown) {
  const entry = ([line, members]) =>
    h(
      "li",
      readings.length > 1 && [
        caseLink(cases[members[0]]),
        members.length > 1 && h("span.muted", ` and ${plural(members.length - 1, "more case")}`),
        " ",
      ],
      h("code", line),
    );
  const rest = readings.length - shown;
  return (
    readings.length > 0 &&
    h(
      "ul.plain.readings",
      readings.slice(0, shown).map(entry),
      rest > 0 && h("li.muted", `and ${plural(rest, "other message")}`),
    )
  );
}

function causeEntry(/** @type {Cause} */ cause) {
  const first = cases[cause.members[0]];
  const { lines: opening = [], readings = [], fromLog } = parts[`cause/${cause.index}`] ?? {};
  const { again, remedy: advice, attempts, logPath, hasLog } = detailsOf(first) ?? {};
  const number = String(cause.index + 1);
  const body = h("div.stack");
  const isOpen = () => openCauses().includes(number);
  const logs = attempts
    ? attempts.map(({ log }, at) => fileLink(log, `Log of attempt ${at + 1}`))
    : hasLog && fileLink(logPath, "The whole log");

  function draw() {
    toggle.setAttribute("aria-expanded", isOpen());
    if (!isOpen()) {
      // One example does for figures, but each line of a log may be a reason of its own.
      return refill(
        body,
        readingList(readings, fromLog ? BRIEF_READINGS : 1),
        cause.group === "lab" && remedy(advice),
      );
    }
    const several = cause.members.length > 1;
    return refill(
      body,
      h(
        "div.row.small",
        several && opening.length > 0 && h("span.muted", "From ", caseLink(first)),
        logs,
      ),
      lines(opening),
      layerPreview(first),
      readings.length > 1 && readingList(readings, Infinity),
      several && readings.length < 2 && h("div.row.small", whoIs(cause.members)),
      remedy(advice),
      command("Run it again", again),
    );
  }
  function setOpen(open) {
    const others = openCauses().filter((each) => each !== number);
    remember({ open: (open ? [...others, number] : others).join(",") || "0" });
    return draw();
  }
  const toggle = h("button.small.toggle", { onclick: () => setOpen(!isOpen()) }, "Evidence");
  const copy =
    again && copyButton("Copy command", again, () => setOpen(true).querySelector(".command code"));
  return h(
    `article.cause.${first.outcome}`,
    sign(first.outcome),
    h(
      "div.stack",
      h(
        "div.heading",
        h("h3", cause.message, " ", cause.group !== "base" && sinceBadge(cause.since)),
        h("span.actions", copy, toggle),
      ),
      h("div.row.where", whereOf(cause)),
      draw(),
    ),
  );
}

function groupCard(group) {
  const own = causes.filter((cause) => cause.group === group);
  const quarantines = group === "lab" ? run.quarantines : [];
  if (!own.length && !quarantines.length) return null;
  const list = h("div.causes");
  const more = paged(list, own, causeEntry, group, CAUSES_IN_A_PAGE);
  const total = own.reduce((sum, { members }) => sum + members.length, 0);
  const amount = own.length > 0 && `${plural(own.length, "cause")}, ${plural(total, "case")}`;
  return h(
    "section.card.group",
    { id: `causes-${group}`, tabindex: -1 },
    h(
      "div.row",
      h("h2", run.groups[group]),
      h("span.muted.small", dotted(amount, GROUP_NOTES[group])),
    ),
    group === "model" && run.shared && h("p", "What they share: ", h("strong.shared", run.shared)),
    quarantines.map((line) => h("p.note.error", line)),
    list,
    more,
  );
}

/** The model's causes beside the others, so that neither hides the other. */
export function causeCards() {
  const [own, ...others] = Object.keys(run.groups).map(groupCard);
  const rest = others.filter(Boolean);
  return own && rest.length ? h("div.sides", h("div", own), h("div", rest)) : [own, rest];
}
