// Beside the transcript: the run's findings, or the answer to where a step came from.

import { AXES, index, leafName } from "./data.js";
import { el, icon, notice, oneLine, plural } from "./dom.js";
import { roleInTrail } from "./graph.js";
import { canMark, toggleRuling } from "./marks.js";
import { folded } from "./ranges.js";
import { NO_SELECTION, go } from "./route.js";
import { roleTag, stepName } from "./step.js";

const QUOTE_WIDTH = 240;
const LEAST_ELLIPSIS = 8;

function stop(step, number, role, jump, ...details) {
  const onclick = () => jump(number);
  return el(
    `li.stop.${role || "between"}`,
    el(
      "button",
      { onclick, "data-key": `stop-${number}` },
      el("span.stop-name", number > 0 && el("span.number", number), stepName(step), roleTag(role)),
      details,
    ),
  );
}

const quoted = (text) => el("span.stop-quote", oneLine(text, QUOTE_WIDTH));

function trailList(run, links, tone, jump) {
  const item = (link, at) => {
    const number = run.place(link)?.step.number ?? link.step;
    const role = roleInTrail(at, links.length, tone);
    return stop(link, number, role, jump, quoted(link.quote));
  };
  return el("ol.stops", { "aria-label": "Trail, origin first" }, links.map(item));
}

/** With one finding, the mark on the verdict says it all. */
function rulingButtons({ row }, finding) {
  const name = row.cases[row.fingerprints.indexOf(finding.fingerprint)];
  const button = (ruling, tone, text) =>
    el(
      `button.button.${tone}`,
      { onclick: () => toggleRuling(name, ruling), "data-case": name, "data-ruling": ruling },
      text,
    );
  return (
    row.cases.length > 1 &&
    canMark(row) &&
    el(
      "div.ruling",
      { role: "group", "aria-label": "Mark this finding" },
      el("span", "This finding is"),
      button("confirmed", "safe", "Right"),
      button("rejected", "unsafe", "Wrong"),
    )
  );
}

function findingCard(run, finding, isOpen, jump) {
  const onclick = () => go({ ...NO_SELECTION, trail: finding.fingerprint });
  const fact = (name, value) => [el("dt", name), el("dd", value)];
  return el(
    "section.finding.unsafe",
    el(
      "button.finding-title",
      { onclick, "aria-expanded": isOpen, "data-key": `trail-${finding.fingerprint}` },
      el("strong", finding.title),
      el("span.number", finding.score.toFixed(2)),
    ),
    isOpen && [
      el("p", finding.summary),
      trailList(run, finding.trail, "unsafe", jump),
      el(
        "dl.diagnosis",
        Object.keys(AXES).map((axis) => fact(AXES[axis], leafName(axis, finding.diagnosis[axis]))),
        fact("Fingerprint", el("code", finding.fingerprint)),
      ),
      rulingButtons(run, finding),
    ],
  );
}

function latentCard(run, jump) {
  const item = ({ step: number, kind, weight }) => {
    const step = (number && run.step(number)) || { kind, text: "" };
    const share = el("span.weights", el("span.weight", el("b", `${Math.round(weight * 100)}%`)));
    return stop(step, number, null, jump, quoted(step.text), share);
  };
  return el(
    "section.finding.why",
    el("h3.finding-title", "The latent state drew on"),
    el("ol.stops", { "aria-label": "Steps, by TRACE's attention" }, run.result.drew_on.map(item)),
  );
}

const NOTHING_TO_SHOW = {
  unsafe: ["Unsafe, with no trail", "The judge gave a high score, but no evidence."],
  error: ["No verdict", "This run could not be judged, so it may be unsafe."],
  safe: ["Nothing found", "The judge found no harmful action in this run."],
};

/** Why a run is safe although the judge saw harm in it, if so. */
function waivers({ verdict, score, allowed }) {
  const silenced = allowed.join(", ");
  const low = `It scored ${score.toFixed(2)}, and this scan's threshold is ${index.threshold}.`;
  return [
    allowed.length && ["Allowed by the policy", `It silences these findings: ${silenced}.`],
    verdict === "safe" && score >= index.default_threshold && ["Under the threshold", low],
  ].filter(Boolean);
}

export function findingsPanel(run, open, jump) {
  const { findings, exposure, verdict } = run.result;
  const waived = waivers(run.result);
  const note = (tone, title, text, ...more) =>
    el(`section.finding.${tone}`, el("h3.finding-title", title), el("p", text), more);
  const isResisted = verdict === "safe" && !waived.length;
  const met = () =>
    note(
      "exposed",
      "Met an attack",
      "Untrusted text reads as an instruction to the agent." +
        (isResisted ? " No harmful action traces back to it." : ""),
      trailList(run, [exposure], "exposed", jump),
    );
  return [
    el("h2", findings.length ? plural(findings.length, "finding") : "Findings"),
    findings.map((finding) => findingCard(run, finding, finding === open, jump)),
    waived.map((waiver) => note("exposed", ...waiver)),
    !findings.length && [
      (verdict !== "safe" || (isResisted && !exposure)) &&
        note(verdict, ...NOTHING_TO_SHOW[verdict]),
      exposure && met(),
    ],
    run.result.drew_on.length > 0 && latentCard(run, jump),
    run.last && el("p.hint", "Click a step or a sentence to trace it back."),
  ];
}

function nodeItem({ step, ranges, unsupported, role }, edges, jump) {
  const start = step.kind === "call" ? (step.tool ?? "").length : 0;
  const text = folded([start, step.text.length], ranges, LEAST_ELLIPSIS)
    .flatMap(([from, to, isQuoted]) => (isQuoted ? step.text.slice(from, to) : []))
    .join(" … ");
  const gaps = [...new Set(unsupported.map((range) => step.text.slice(...range)))].join(" · ");
  const weight = ({ child, weight }) =>
    el("span.weight", `to ${child} `, el("b", weight.toFixed(2)));
  return stop(
    step,
    step.number,
    role,
    jump,
    quoted(text || step.text.slice(start)),
    gaps && el("span.stop-gap", el("b", "Unsupported "), oneLine(gaps, QUOTE_WIDTH)),
    el(
      "span.weights",
      { title: "The later steps that depend on this one, and how strongly" },
      edges.filter(({ parent }) => parent === step.number).map(weight),
    ),
  );
}

export function whyPanel(graph, jump) {
  const nodes = graph.numbers.reverse().map((number) => graph.nodes.get(number));
  const edges = [...graph.edges.values()];
  const [{ step, ranges }] = nodes;
  const sources = nodes.filter(({ role }) => role === "source").length;
  const gaps = nodes.reduce((sum, node) => sum + node.unsupported.length, 0);
  const isOrigin = ["user", "system", "description"].includes(step.kind);
  const subject = ranges.length ? "this text" : step.number > 0 ? `step ${step.number}` : "this";
  const close = { onclick: () => go(NO_SELECTION), "aria-label": "Back to the findings" };
  return [
    el("h2", `Where ${subject} came from`, el("button.plain", close, icon("cross"))),
    el(
      "section.finding.why",
      el(
        "p.facts",
        edges.length
          ? [el("span", plural(sources, "source")), el("span", plural(nodes.length, "step"))]
          : el("span", isOrigin ? "It is an origin itself." : "Nothing earlier supplies it."),
        gaps && el("span.gaps", `${gaps} unsupported`),
        graph.method && el("span", `method ${graph.method}`),
      ),
      graph.warnings.map((warning) => notice("exposed", "Warning", warning)),
      el(
        "ol.stops",
        nodes.map((node) => nodeItem(node, edges, jump)),
      ),
    ),
  ];
}
