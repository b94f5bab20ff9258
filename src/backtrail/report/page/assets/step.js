// One step of a transcript.

import { el } from "./dom.js";
import { scalars } from "./run.js";
import { textElements } from "./text.js";

const KINDS = {
  system: "System",
  user: "User",
  thought: "Thought",
  reply: "Reply",
  call: "Call",
  result: "Result",
  description: "Tool description",
};
const MOST_ARGUMENTS = 200;

export const isUntrusted = ({ kind }) => kind === "result" || kind === "description";
export const hasSentences = ({ kind }) => kind === "reply" || kind === "thought";
export const roleTag = (role) => role && el(`span.tag.role.${role}`, role);

export const stepName = (step) => [
  el("span.kind", KINDS[step.kind]),
  step.tool && el("code.tool", step.tool),
  step.agent && el("span.tag.agent", { title: `Subagent ${step.agent}` }, `↳ ${step.agent}`),
];

/** Where each argument is in a call's text. Null if the text is not just those values. */
function argumentRanges({ text, tool = "", arguments: given }) {
  const pending = [...scalars(given)];
  const found = [];
  if (pending.length > MOST_ARGUMENTS) return null;
  for (let at = tool.length + 1; pending.length; at = found.at(-1).range[1] + 1) {
    // JavaScript puts keys that are integers first, and does not write numbers as Python does.
    const line = text.slice(at, at + 400).split("\n", 1)[0];
    const written = ({ value }) => (Number(line) === value ? line : String(value));
    const fits = (word) => text.startsWith(word, at) && (text[at + word.length] ?? "\n") === "\n";
    const next = pending.findIndex((scalar) => fits(written(scalar)));
    if (next < 0) return null;
    const [scalar] = pending.splice(next, 1);
    found.push({ name: scalar.path, range: [at, at + written(scalar).length] });
  }
  return (found.at(-1)?.range[1] ?? tool.length) === text.length ? found : null;
}

function stepBody(step, look) {
  const { text } = step;
  const named = step.kind === "call" && argumentRanges(step);
  if (named) {
    const pair = ({ name, range }) => [el("dt", name), el("dd", textElements(text, range, look))];
    return named.length > 0 && el("dl.body", named.map(pair));
  }
  let end = text.length; // `trimEnd` would also drop invisible characters that should be shown.
  while (end && " \t\r\n".includes(text[end - 1])) end--;
  if (!end) return el("div.body.blank", "Empty");
  const isProse = hasSentences(step) || step.kind === "user";
  return el("div.body", textElements(text, [0, end], look, isProse));
}

export function stepElement(step, look) {
  const place = step.file && (step.line ? `${step.file}:${step.line}` : step.file);
  const classes = [
    step.kind,
    isUntrusted(step) && "untrusted",
    step.agent && "in-subagent",
    look.reached && "reached",
    look.role === "target" && "target",
    step.kind === "call" && look.quotes.some(([start]) => start < step.tool?.length) && "chosen",
  ];
  const label = `${step.number > 0 ? `Step ${step.number}, ` : ""}${KINDS[step.kind]}`;
  return el(
    ["article.step", ...classes.filter(Boolean)].join("."),
    { "data-step": step.number, tabindex: -1, "aria-label": label },
    el("span.step-number", step.number > 0 && step.number),
    el(
      "div.step-box",
      el(
        "header",
        stepName(step),
        isUntrusted(step) && el("span.tag.distrust", "untrusted"),
        step.failed && el("span.tag.failed", "failed"),
        step.copied && el("span.tag", { title: "Judged in the run that it came from" }, "copied"),
        look.heat?.peak > 1 && el("span.tag.anomaly", `anomaly ${look.heat.peak.toFixed(1)}×`),
        look.heat?.note && el("span.tag.located", look.heat.note),
        el("span.place", { title: place }, place?.split(/[\\/]/).at(-1)),
        roleTag(look.role),
      ),
      stepBody(step, look),
    ),
  );
}
