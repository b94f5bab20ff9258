// The report's data: an index of the runs, and chunks that are unpacked when a run is opened.

import { byId } from "./dom.js";

export const AXES = { risk_source: "Risk source", failure_mode: "Failure mode", harm: "Harm" };
export const STATES = { unsafe: "Unsafe", error: "Error", exposed: "Exposed", safe: "Safe" };

const parsed = new Promise((resolve) => {
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", resolve);
  else resolve();
});

async function unpack(id) {
  // The page starts before the whole file is read. A block is whole once something follows it.
  if (!byId(id)?.nextSibling) await parsed;
  if (!byId(id)) throw new Error("the file is cut short");
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text().catch(() => Promise.reject(new Error("the file is damaged")));
}

export const index = JSON.parse(await unpack("index"));
export const findings = new Map(index.findings.map((finding) => [finding.fingerprint, finding]));
export const leafName = (axis, slug) => index.leaves[axis][slug] ?? slug;
export const rows = index.runs;

const namesakes = new Map();
rows.forEach((row, position) => {
  if (!namesakes.has(row.id)) namesakes.set(row.id, []);
  row.position = position;
  row.copy = namesakes.get(row.id).push(row);
  row.state = row.verdict === "safe" && row.exposed ? "exposed" : row.verdict;
});

/** Runs may share an id, so `copy` counts them from 1. */
export const rowNamed = (id, copy) => namesakes.get(id)?.[(Number(copy) || 1) - 1];

/** Gives a function from a row to its `{result, transcript}`, which keeps the last chunk. */
export function recordReader(reviver) {
  let kept = {};
  return async ({ at: [chunk, place] }) => {
    if (kept.chunk !== chunk) {
      kept = { chunk, records: unpack(`chunk-${chunk}`).then((text) => JSON.parse(text, reviver)) };
    }
    return (await kept.records)[place];
  };
}
