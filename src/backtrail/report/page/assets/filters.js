// Which runs the list shows, and in what order.

import { AXES, STATES, findings, leafName, rows } from "./data.js";
import { isMarked } from "./marks.js";
import { go, route } from "./route.js";

const RANK = Object.fromEntries(Object.keys(STATES).map((state, rank) => [state, rank]));
const byName = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = new Map([
  ["worst", (a, b) => RANK[a.state] - RANK[b.state] || b.score - a.score],
  ["steps", (a, b) => b.steps - a.steps],
  ["id", (a, b) => byName(a.id, b.id)],
  ["input", () => 0],
]);

/** By their key in the route. */
export const FILTERS = {
  verdict: {
    keeps: (row, value) => row.verdict === value || row.state === value,
    name: (value) => `Verdict: ${value}`,
  },
  finding: {
    keeps: (row, value) => row.fingerprints.includes(value),
    name: (key) => findings.get(key)?.tools?.join(" → ") ?? findings.get(key)?.title ?? key,
  },
  warned: { keeps: (row) => row.warnings > 0 || !!row.error, name: () => "With warnings" },
  marked: { keeps: isMarked, name: () => "Marked" },
};
for (const axis in AXES) {
  FILTERS[axis] = {
    keeps: (row, value) => row.diagnosis?.[axis] === value,
    name: (value) => leafName(axis, value),
  };
}

export const activeFilters = () => Object.keys(FILTERS).filter((key) => route[key]);

export const countWhere = (key, value) =>
  rows.reduce((sum, row) => sum + FILTERS[key].keeps(row, value), 0);

export function toggleFilter(key, value, more) {
  go({ [key]: route[key] === value ? null : value, ...more });
}

export function clearFilters() {
  go(Object.fromEntries(["q", ...activeFilters()].map((key) => [key, null])));
}

function searchText(row) {
  const about = (key) => [key, findings.get(key).title, findings.get(key).tools];
  const { id, task, source, format, error, fingerprints } = row;
  return [id, task, source, format, error, fingerprints.map(about)].join("\n").toLowerCase();
}

export function matchingRows() {
  const words = (route.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const active = activeFilters();
  return rows
    .filter((row) => active.every((key) => FILTERS[key].keeps(row, route[key])))
    .filter((row) => words.every((word) => (row.search ??= searchText(row)).includes(word)))
    .sort(ORDERS.get(route.sort) ?? ORDERS.get("worst"));
}
