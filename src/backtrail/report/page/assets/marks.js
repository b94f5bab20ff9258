// A reviewer's marks on verdicts and findings, and the labelled set that they make.

import { index, recordReader, rows } from "./data.js";
import { announce, el, plural } from "./dom.js";
import { recall, remember } from "./storage.js";

const MARKS_KEY = `marks:${index.digest}`;
const RULINGS_KEY = `rulings:${index.digest}`;

/** "right" or "wrong", by a row's position. */
export let marks = recall(MARKS_KEY) ?? {};

/** "confirmed" or "rejected", by the case of a finding. */
export let rulings = recall(RULINGS_KEY) ?? {};

export const isMarked = (row) => row.position in marks || row.cases.some((name) => name in rulings);

/** An error is no verdict, and a labelled set needs the log. */
export const canMark = (row) => row.verdict !== "error" && row.has_log;

function flipMark(key, all, name, mark) {
  if (all[name] === mark) delete all[name];
  else all[name] = mark;
  if (!remember(key, all)) announce("This browser keeps no marks: download them.");
  dispatchEvent(new Event("marks"));
}

export function toggleMark(row, mark) {
  if (canMark(row)) flipMark(MARKS_KEY, marks, row.position, mark);
}

export const toggleRuling = (name, ruling) => flipMark(RULINGS_KEY, rulings, name, ruling);

/** A wrong verdict rejects every finding, but a right one vouches only for the worst. */
function ruledFindings(row) {
  const implied = (at) => ({ wrong: "rejected", right: !at && "confirmed" })[marks[row.position]];
  return row.cases
    .map((name, at) => ({
      fingerprint: row.fingerprints[at],
      case: name,
      verdict: rulings[name] ?? implied(at),
    }))
    .filter(({ verdict }) => verdict);
}

function markedLabel(row, ruled) {
  const mark = marks[row.position];
  if (mark) return Number((row.verdict === "unsafe") === (mark === "right"));
  if (ruled.some(({ verdict }) => verdict === "confirmed")) return 1;
  return ruled.length === row.cases.length ? 0 : undefined;
}

// Another tab may have the same report open.
addEventListener("storage", () => {
  marks = recall(MARKS_KEY) ?? {};
  rulings = recall(RULINGS_KEY) ?? {};
  dispatchEvent(new Event("marks"));
});

// A long integer in a call's arguments would otherwise lose its last digits.
const exactNumbers = (_, value, context) =>
  typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;

export async function downloadMarks() {
  const read = recordReader(exactNumbers);
  const lines = [];
  for (const row of rows.filter((row) => canMark(row) && isMarked(row))) {
    const { log } = (await read(row)).transcript;
    const ruled = ruledFindings(row);
    const label = markedLabel(row, ruled);
    const { domain, group } = log.label ?? {};
    const known = { domain: domain || "marks", group: group || undefined };
    lines.push(`${JSON.stringify({ id: row.id, log, label, findings: ruled, ...known })}\n`);
  }
  if (!lines.length) return announce("Mark a verdict right or wrong first.");
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  el("a", { href, download: "backtrail-marks.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const next = "Fit the judge to them with: backtrail train judge backtrail-marks.jsonl";
  announce(`Downloaded ${plural(lines.length, "labelled run")}. ${next}`);
}
