// A run's steps. Only those near something that matters exist; the rest are folded into gaps.

import { el, icon, plural, svg } from "./dom.js";
import { anchorOf, drawGutter, lightEdges } from "./gutter.js";
import { folded } from "./ranges.js";
import { HEAT_LEVELS } from "./run.js";
import { hasSentences, stepElement } from "./step.js";

const SHORT_RUN = 150;
const LARGE_GRAPH = 40;
const STEPS_AT_ONCE = 100;
const CHARACTERS_AT_ONCE = 20_000;
// The walk can reach a whole file that the agent wrote. A finding's quote is never cut.
const LONGEST_REACHED = 1500;

export const parseRange = (text) => text.split("-").map(Number);

const heatLegend = ({ caption }) =>
  el(
    "p.heat-legend",
    el("span", caption),
    el(
      "span",
      "Divergence, from ",
      HEAT_LEVELS.map((from, level) => el(`span.heat.level-${level}`, `${from}×`)),
      " what 99% of safe tokens stay under. ",
      el("span.window", "High variance"),
      " is underlined.",
    ),
  );

export class Transcript {
  graph = null;
  hit = null;
  onlyGraph = false;
  #unfolded = [];
  #unfoldedText = new Map();
  #drawn = new Map();
  #steps = el("div.steps", { onclick: (event) => this.#click(event) });
  #gutter = svg("svg", { class: "gutter", "aria-hidden": true });
  #resizing = new ResizeObserver(() => this.#drawGraph());

  constructor(run, scroller, onAsk) {
    Object.assign(this, { run, scroller, onAsk, cursor: null });
    this.element = el("div.transcript", run.heat && heatLegend(run.heat), this.#steps, this.#gutter);
    this.#resizing.observe(this.#steps);
    const light = ({ target }) =>
      lightEdges(this.#gutter, target.closest(".why .step.reached:not(.target)")?.dataset.step);
    for (const type of ["pointerover", "pointerleave", "focusin"]) {
      this.#steps.addEventListener(type, light);
    }
  }

  close() {
    this.#resizing.disconnect();
  }

  toggleOnlyGraph() {
    this.onlyGraph = !this.onlyGraph;
    this.#unfolded = [];
    this.draw();
    this.frame();
  }

  /** `steady` is a step that must not move on the screen. */
  draw(steady = this.cursor) {
    const top = () => this.#elementOf(steady)?.getBoundingClientRect().top;
    const [before, hadFocus] = [top(), this.#steps.contains(document.activeElement)];
    const previous = this.#drawn;
    this.#drawn = new Map();
    const elements = this.#pieces().flatMap(([start, end, isOpen]) => {
      if (!isOpen) return this.#gap(start, end);
      return this.run.steps.slice(start - this.run.first, end - this.run.first).map((step) => {
        const look = this.#lookOf(step);
        const [key, old] = [JSON.stringify(look), previous.get(step.number)];
        const element = old?.key === key ? old.element : stepElement(step, look);
        this.#drawn.set(step.number, { key, element });
        return element;
      });
    });
    this.#replaceSteps(elements);
    this.element.className = `transcript ${this.graph?.tone ?? ""}`;
    this.scroller.scrollTop += top() - before || 0;
    if (hadFocus) this.#elementOf(this.cursor)?.focus({ preventScroll: true });
    this.#drawGraph();
  }

  /** Scrolls to as much of the graph as fits: from a trail's origin, or up to a target. */
  frame() {
    const numbers = this.graph?.numbers ?? [];
    if (!numbers.length) return;
    const view = this.scroller.getBoundingClientRect();
    const first = this.#elementOf(numbers[0]);
    const start = Math.max(first.getBoundingClientRect().top, anchorOf(first).top - 160) - 8;
    const last = this.#elementOf(numbers.at(-1));
    const end = Math.min(last.getBoundingClientRect().bottom, anchorOf(last).top + 200) + 24;
    if (start >= view.top && end <= view.bottom) return;
    const fromOrigin = this.graph.tone !== "why";
    const spare = view.height - (end - start);
    const top = spare > 0 ? start - spare / 2 : fromOrigin ? start : end - view.height;
    this.scroller.scrollTop += top - view.top;
  }

  /** Puts the cursor on a step, and brings it into view. */
  goTo(number, { centre = false, focus = true } = {}) {
    if (!this.run.step(number)) return;
    this.cursor = number;
    if (!this.#drawn.has(number)) {
      this.#unfolded.push([number, number + 1]);
      this.draw();
    }
    const element = this.#elementOf(number);
    if (focus) element.focus({ preventScroll: true });
    const quote = element.querySelector("mark.hit") ?? element.querySelector("mark.quote");
    if (centre) (quote ?? element.querySelector("header")).scrollIntoView({ block: "center" });
    else element.scrollIntoView({ block: "nearest" });
  }

  move(by) {
    const from = this.cursor ?? this.#firstInView() - by;
    if (this.onlyGraph && this.graph) this.follow(by);
    else this.goTo(from + by);
  }

  /** To the next or the previous step of the graph, and round again. */
  follow(by) {
    const numbers = by > 0 ? this.graph?.numbers : this.graph?.numbers.reverse();
    const next = numbers?.find((number) => by * (number - this.cursor) > 0);
    this.goTo((this.cursor === null ? null : next) ?? numbers?.[0], { centre: true });
  }

  toggleText() {
    const step = this.run.step(this.cursor ?? NaN);
    if (!step) return;
    const fold = this.#elementOf(step.number)?.querySelector(".fold");
    if (fold) return fold.click();
    this.#unfoldedText.delete(step.number);
    this.draw();
  }

  #elementOf(number) {
    return this.#drawn.get(number)?.element;
  }

  #firstInView() {
    const { top } = this.scroller.getBoundingClientRect();
    const inView = ([, { element }]) => element.getBoundingClientRect().bottom > top;
    return [...this.#drawn].find(inView)?.[0] ?? 1;
  }

  #pieces() {
    const { first, last } = this.run;
    const only = this.onlyGraph && this.graph?.nodes.size;
    const numbers = [...(this.graph?.numbers ?? []), ...(this.hit ? [this.hit.step] : [])];
    const near = (reach) => numbers.map((number) => [number - reach, number + reach + 1]);
    const ends = [
      [1, last <= SHORT_RUN ? last + 1 : 41],
      [last - 9, last + 1],
    ];
    const usual = only ? near(0) : [...near(numbers.length > LARGE_GRAPH ? 0 : 2), ...ends];
    return [
      ...folded([first, 1], [...near(0), ...this.#unfolded], 1),
      ...folded([1, last + 1], [...usual, ...this.#unfolded], only ? 1 : 4),
    ];
  }

  #lookOf(step) {
    const node = this.graph?.nodes.get(step.number);
    const [quotes, unsupported] = [node?.ranges ?? [], node?.unsupported ?? []];
    const hits = this.hit?.step === step.number ? [this.hit.range] : [];
    const longest = this.graph?.tone === "why" ? LONGEST_REACHED : Infinity;
    const cut = ([start, end]) => [start, Math.min(end, start + longest)];
    const unfolded = this.#unfoldedText.get(step.number) ?? [];
    const heat = this.run.heatOf(step);
    const marked = [...quotes, ...unsupported, ...hits, ...(heat?.anomalous ?? [])];
    const open = [...marked.map(cut), ...unfolded];
    const claims = hasSentences(step) ? this.run.claimsOf(step).map(({ range }) => range) : [];
    const head = !(this.onlyGraph && quotes.length);
    const role = node?.role;
    return { reached: !!node, role, claims, quotes, unsupported, hits, heat, open, head };
  }

  #gap(start, end) {
    const button = (range, ...label) => {
      const onclick = () => {
        this.#unfolded.push(range);
        this.cursor = range[0] === start ? start : end - 1;
        this.draw(range[0] === start ? start - 1 : end);
      };
      return el("button", { onclick }, label);
    };
    const total = plural(end - start, start < 1 ? "tool description" : "step");
    if (end - start <= STEPS_AT_ONCE) {
      return el("div.gap", button([start, end], icon("unfold"), total));
    }
    return el(
      "div.gap",
      el("span", total),
      button([start, start + STEPS_AT_ONCE], `Show the first ${STEPS_AT_ONCE}`),
      button([end - STEPS_AT_ONCE, end], `Show the last ${STEPS_AT_ONCE}`),
    );
  }

  /** Leaves the unchanged steps in place, so that the browser need not lay them out again. */
  #replaceSteps(elements) {
    const wanted = new Set(elements);
    for (const child of [...this.#steps.children]) if (!wanted.has(child)) child.remove();
    let next = this.#steps.firstChild;
    for (const element of elements) {
      if (element === next) next = next.nextSibling;
      else this.#steps.insertBefore(element, next);
    }
  }

  #drawGraph() {
    drawGutter(this.#gutter, this.graph, (number) => this.#elementOf(number));
  }

  #click({ target }) {
    const number = target.closest(".step")?.dataset.step;
    if (!number) return;
    this.cursor = Number(number);
    const fold = target.closest(".fold")?.dataset.fold;
    if (fold) {
      const [start, end] = parseRange(fold);
      const range = [start, Math.min(end, start + CHARACTERS_AT_ONCE)];
      this.#unfoldedText.set(this.cursor, [...(this.#unfoldedText.get(this.cursor) ?? []), range]);
      this.draw();
    } else if (getSelection().isCollapsed) {
      this.onAsk(this.cursor, target.closest(".claim")?.dataset.span);
    }
  }
}
