// The view of one run: its heading, its transcript and its panel, kept in step with the route.

import { STATES, index, recordReader, rowNamed } from "./data.js";
import { announce, byId, el, fill, icon, keepingFocus, notice, plural } from "./dom.js";
import { attachFinder } from "./finder.js";
import { explainedGraph, trailGraph, whyGraph } from "./graph.js";
import { canMark, marks, rulings, toggleMark } from "./marks.js";
import { findingsPanel, whyPanel } from "./panel.js";
import { NO_SELECTION, go, route } from "./route.js";
import { Run } from "./run.js";
import { Transcript, parseRange } from "./transcript.js";

const readRecord = recordReader();
export let transcript = null;
let drawnFor;

function drawHeading(row) {
  const facts = [row.format, row.steps && plural(row.steps, "step")];
  fill(
    byId("heading"),
    el(
      `span.verdict.${row.state}`,
      el("span.dot"),
      row.state === "exposed" ? "Safe, exposed" : STATES[row.state],
      row.verdict === "unsafe" && el("span.number", row.score.toFixed(2)),
    ),
    el("h1", { title: row.task }, row.task || row.id),
    // A trail may scroll the warnings themselves out of view.
    row.steps &&
      (row.error || row.warnings) &&
      el(
        `button.button.${row.error ? "error" : "exposed"}`,
        { onclick: () => byId("scroller").scrollTo(0, 0) },
        icon("warning"),
        row.error ? "Incomplete" : plural(row.warnings, "warning"),
      ),
  );
  fill(
    byId("run-facts"),
    el("code", { title: `${row.id}\n${row.source}` }, row.id),
    facts.filter(Boolean).map((fact) => el("span", fact)),
  );
}

function noticesOf({ row, result: { error, warnings, verdict, source }, last }) {
  const others = warnings.filter((warning) => warning !== error);
  return el(
    "div.notices",
    error && notice("error", verdict === "error" ? "Not judged" : "Read only in part", error),
    others.map((warning) => notice("exposed", "Warning", warning)),
    !last &&
      el("p.empty", "This report has no transcript of the run.", el("code", source || row.id)),
  );
}

function showNoRun(title, text) {
  closeRun();
  byId("run").classList.add("missing");
  fill(byId("scroller"), el("div.notices", notice("error", title, text)));
}

function openTranscript(run) {
  const onlyGraph = transcript?.onlyGraph ?? false;
  transcript?.close();
  transcript = new Transcript(run, byId("scroller"), (step, span) =>
    go({ ...NO_SELECTION, step, span }),
  );
  transcript.onlyGraph = onlyGraph;
  drawnFor = null;
  byId("run").classList.remove("missing");
  drawHeading(run.row);
  attachFinder(transcript);
  fill(byId("scroller"), noticesOf(run), transcript.element).scrollTop = 0;
  // The arrow keys go on to read the run, unless the reader is choosing runs or typing.
  if (!document.activeElement.matches("input, #runs") || !document.activeElement.offsetParent) {
    byId("scroller").focus();
  }
}

function openFinding({ result: { findings } }) {
  const wanted = route.trail ?? route.finding;
  return findings.find(({ fingerprint }) => fingerprint === wanted) ?? findings[0];
}

function graphOf(run) {
  const [step, finding] = [run.step(Number(route.step)), openFinding(run)];
  if (step)
    return whyGraph(run, step, /^\d+-\d+$/.test(route.span) ? parseRange(route.span) : null);
  if (route.why && index.explanation) return explainedGraph(run, index.explanation);
  if (finding) return trailGraph(run, finding.trail, "unsafe");
  return run.result.exposure && trailGraph(run, [run.result.exposure], "exposed");
}

function drawSelection() {
  const { run } = transcript;
  const graph = (transcript.graph = graphOf(run));
  const isWhy = graph?.tone === "why";
  const jump = (number) => transcript.goTo(number, { centre: true, focus: false });
  const panel = isWhy ? whyPanel(graph, jump) : findingsPanel(run, openFinding(run), jump);
  keepingFocus(() => fill(byId("details"), panel));
  byId("details").scrollTop = 0;
  transcript.draw();
  // A step that was just clicked stays under the pointer.
  if (isWhy && transcript.cursor === graph.target) return;
  transcript.cursor = isWhy ? graph.target : null;
  transcript.frame();
}

export function drawControls() {
  const row = transcript?.run.row;
  if (!row) return;
  for (const mark of ["right", "wrong"]) {
    byId(mark).setAttribute("aria-pressed", marks[row.position] === mark);
  }
  for (const button of byId("details").querySelectorAll("[data-ruling]")) {
    const { case: name, ruling } = button.dataset;
    button.setAttribute("aria-pressed", rulings[name] === ruling);
  }
  byId("review").hidden = !canMark(row);
  byId("only").disabled = !transcript.graph?.nodes.size;
  byId("only").setAttribute("aria-pressed", transcript.onlyGraph);
}

export async function showRun() {
  const wanted = () => rowNamed(route.run, route.copy);
  const row = wanted();
  if (!row) return showNoRun("No such run", `This report has no run called “${route.run}”.`);
  if (transcript?.run.row !== row) {
    const record = await readRecord(row).catch((error) => ({ error }));
    if (wanted() !== row) return;
    if (record.error) return showNoRun("Cannot open this run", record.error.message);
    openTranscript(new Run(row, record));
  }
  const selection = JSON.stringify([route.finding, Object.keys(NO_SELECTION).map((k) => route[k])]);
  if (selection !== drawnFor) drawSelection();
  drawnFor = selection;
  drawControls();
}

export function closeRun() {
  transcript?.close();
  transcript = null;
  fill(byId("scroller"));
}

export function markRun(mark) {
  if (transcript) toggleMark(transcript.run.row, mark);
}

export function toggleOnlyTrail() {
  transcript?.toggleOnlyGraph();
  drawControls();
}

export function nextFinding() {
  const findings = transcript?.run.result.findings;
  if (!findings?.length) return;
  const next = findings.indexOf(openFinding(transcript.run)) + (transcript.graph.tone !== "why");
  go({ ...NO_SELECTION, trail: findings[next % findings.length].fingerprint });
}

/** Asks about the step at the cursor, or with `by`, about its next or previous sentence. */
export function askAtCursor(by) {
  const step = transcript?.run.step(transcript.cursor ?? NaN);
  if (!step) return;
  const spans = transcript.run.claimsOf(step).map(({ range }) => range.join("-"));
  const at = Number(route.step) === step.number ? spans.indexOf(route.span) : -1;
  const span = by && spans.at((at < 0 ? Math.min(by, 0) : at + by) % spans.length);
  go({ ...NO_SELECTION, step: step.number, span: span || null });
}

export async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    announce("Copied the link.");
  } catch {
    announce("The link is in the address bar.");
  }
}
