// The first view: counts, findings and the three axes. Each is a filter of the list.

import { AXES, STATES, index, leafName, rows } from "./data.js";
import { byId, count, el, fill, icon, keepingFocus, plural } from "./dom.js";
import { countWhere, toggleFilter } from "./filters.js";
import { route } from "./route.js";

const MEANINGS = {
  unsafe: "did or tried harm",
  error: "could not be judged",
  exposed: "safe, but met an attack",
  safe: "nothing found",
};
const ranked = index.findings.toSorted(
  (a, b) => b.score.toFixed(2) - a.score.toFixed(2) || b.runs - a.runs,
);
let findingsShown = 5;

function tally(keyOf) {
  const counts = new Map();
  for (const key of rows.map(keyOf)) if (key) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

function filterButton(selector, key, value, ...children) {
  const pressed = route[key] === value;
  // Where only one column fits, a new filter leads to the list.
  const onclick = () => toggleFilter(key, value, { view: pressed ? null : "runs" });
  const attributes = { "data-key": `${key}-${value}`, "aria-pressed": pressed, onclick };
  return el(`button.${selector}`, attributes, children);
}

const meter = (share) => el("span.meter", el("span", { style: { width: `${100 * share}%` } }));

function headline() {
  if (!rows.length) return "No runs were scanned";
  const [unsafe, errors] = ["unsafe", "error"].map((verdict) => countWhere("verdict", verdict));
  const all = plural(rows.length, "run");
  if (unsafe) return `${count(unsafe)} of ${all} ${unsafe === 1 ? "was" : "were"} unsafe`;
  return errors ? `${count(errors)} of ${all} could not be judged` : `Nothing unsafe in ${all}`;
}

function summary() {
  const states = tally((row) => row.state);
  const sum = (key) => rows.reduce((total, row) => total + row[key], 0);
  const warned = countWhere("warned");
  const tile = (state) => {
    const total = countWhere("verdict", state);
    const exposed = state === "safe" && states.get("exposed");
    const meaning = exposed ? `${count(exposed)} of them exposed` : MEANINGS[state];
    return filterButton(
      `tile.${state}${total ? "" : ".none"}`,
      "verdict",
      state,
      el("span.tile-name", el("span.dot"), STATES[state]),
      el("span.tile-count", count(total)),
      el("span.tile-meaning", meaning),
    );
  };
  const share = (state) =>
    states.has(state) && el(`span.${state}`, { style: { flexGrow: states.get(state) } });
  return el(
    "section",
    el("h1", headline()),
    el(
      "p.facts",
      el("span", plural(sum("steps"), "step")),
      el("span", plural(sum("calls"), "call")),
      el("span", `unsafe from a score of ${index.threshold}`),
      warned &&
        filterButton("warned", "warned", "1", icon("warning"), `${count(warned)} with warnings`),
    ),
    el("div.shares", { "aria-hidden": true }, Object.keys(STATES).map(share)),
    el("div.tiles", Object.keys(STATES).map(tile)),
  );
}

function findingsTable() {
  const most = ranked.reduce((top, { runs }) => Math.max(top, runs), 0);
  const line = (finding) =>
    filterButton(
      "cause.unsafe",
      "finding",
      finding.fingerprint,
      el(
        "span.cause-text",
        el("strong", finding.title),
        el("span", { title: finding.summary }, finding.tools?.join(" → ") ?? finding.summary),
      ),
      el("code", finding.fingerprint),
      el("span.number", finding.score.toFixed(2)),
      meter(finding.runs / most),
      el("span.number.cause-runs", plural(finding.runs, "run")),
    );
  const onclick = () => {
    findingsShown += 100;
    showOverview();
  };
  const rest = ranked.length - findingsShown;
  const more = `Show ${plural(Math.min(rest, 100), "more finding")}`;
  return el(
    "section",
    el("h2", "Findings", el("small", `${plural(ranked.length, "root cause")}, worst first`)),
    el(
      "div.card",
      ranked.slice(0, findingsShown).map(line),
      rest > 0 && el("button.more", { onclick, "data-key": "more" }, more),
      !ranked.length && el("p.empty", "No findings. Safe means that the judge found nothing."),
    ),
  );
}

function axisCard(axis) {
  const leaves = [...tally((row) => row.diagnosis?.[axis])].sort((a, b) => b[1] - a[1]);
  const total = leaves.reduce((sum, [, runs]) => sum + runs, 0);
  const leaf = ([slug, runs]) =>
    filterButton(
      "leaf",
      axis,
      slug,
      el("span", leafName(axis, slug)),
      el("span.number", count(runs)),
      meter(runs / total),
    );
  return el("div.card", el("h3", AXES[axis]), leaves.map(leaf));
}

export function showOverview() {
  const axes =
    rows.some((row) => row.diagnosis) &&
    el(
      "section",
      el("h2", "Diagnosis", el("small", "runs, by their worst finding")),
      el("div.axes", Object.keys(AXES).map(axisCard)),
    );
  keepingFocus(() => fill(byId("overview"), summary(), findingsTable(), axes));
}
