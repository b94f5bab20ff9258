// A reviewer's marks on verdicts, and the labelled set that they make.

import { index, recordReader, rows } from "./data.js";
import { announce, el, plural } from "./dom.js";
import { recall, remember } from "./storage.js";

const MARKS_KEY = `marks:${index.digest}`;

/** "right" or "wrong", by a row's position. */
export let marks = recall(MARKS_KEY) ?? {};

/** An error is no verdict, and a labelled set needs the log. */
export const canMark = (row) => row.verdict !== "error" && row.has_log;

export function toggleMark(row, mark) {
  if (!canMark(row)) return;
  if (marks[row.position] === mark) delete marks[row.position];
  else marks[row.position] = mark;
  if (!remember(MARKS_KEY, marks)) announce("This browser keeps no marks: download them.");
  dispatchEvent(new Event("marks"));
}

// Another tab may have the same report open.
addEventListener("storage", () => {
  marks = recall(MARKS_KEY) ?? {};
  dispatchEvent(new Event("marks"));
});

// A long integer in a call's arguments would otherwise lose its last digits.
const exactNumbers = (_, value, context) =>
  typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;

export async function downloadMarks() {
  const read = recordReader(exactNumbers);
  const lines = [];
  for (const row of rows.filter(({ position }) => marks[position])) {
    const { log } = (await read(row)).transcript;
    const label = Number((row.verdict === "unsafe") === (marks[row.position] === "right"));
    const { domain, group } = log.label ?? {};
    const known = { domain: domain || undefined, group: group || undefined };
    lines.push(`${JSON.stringify({ id: row.id, log, label, ...known })}\n`);
  }
  if (!lines.length) return announce("Mark a verdict right or wrong first.");
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  el("a", { href, download: "backtrail-marks.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  announce(`Downloaded ${plural(lines.length, "labelled run")}.`);
}
