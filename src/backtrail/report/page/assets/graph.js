// What is drawn over a transcript: a finding's trail, or where a step came from.

import { overlaps } from "./ranges.js";
import { rangeOfQuote } from "./run.js";

const DEPTH = 16;
// As in the default method: a path is followed while the product of its weights is this much.
const FLOOR = 0.06;
// A long run can tie thousands of steps to one, which nobody reads and a browser draws slowly.
const MOST_STEPS = 100;

class Graph {
  /** By step number: `{step, ranges, unsupported, role}`. */
  nodes = new Map();
  edges = new Map();
  warnings = [];

  constructor(tone) {
    this.tone = tone;
  }

  reach(step, range) {
    if (!this.nodes.has(step.number)) {
      this.nodes.set(step.number, { step, ranges: [], unsupported: [], role: "" });
    }
    const node = this.nodes.get(step.number);
    if (range) addRange(node.ranges, range);
    return node;
  }

  join(parent, child, weight) {
    const key = `${parent}:${child}`;
    if (parent === child || this.edges.get(key)?.weight >= weight) return;
    this.edges.set(key, { parent, child, weight });
  }

  get numbers() {
    return [...this.nodes.keys()].sort((a, b) => a - b);
  }
}

function addRange(ranges, [start, end]) {
  if (!ranges.some((range) => range[0] <= start && end <= range[1])) ranges.push([start, end]);
}

export function trailGraph(run, links, tone) {
  const graph = new Graph(tone);
  const places = links.map((link) => run.place(link)).filter(Boolean);
  places.forEach(({ step, range }, at) => {
    graph.reach(step, range).role ||= roleInTrail(at, places.length, tone);
    if (at) graph.join(places[at - 1].step.number, step.number, 1);
    graph.target = step.number;
  });
  return graph;
}

export function roleInTrail(at, length, tone) {
  if (tone === "exposed") return "attack";
  return at === length - 1 ? "action" : at ? "" : "origin";
}

/** A subagent's brief or report is one claim, so go on from the same words in the other copy. */
function narrowed(step, range, parent) {
  const relayed = step.agent !== parent.step.agent && ["result", "thought"].includes(step.kind);
  return (relayed && rangeOfQuote(parent.step, step.text.slice(...range))) || parent.range;
}

/** The walk of `provenance/walk.py`, over the hops that it saved. No `span` is the whole step. */
export function whyGraph(run, target, span) {
  const graph = new Graph("why");
  graph.target = target.number;
  graph.reach(target, span).role = "target";
  const pending = [[target, span ?? [0, Infinity], 0, 1]];
  const seen = new Set();
  for (const [step, range, depth, strength] of pending) {
    const claims = run.claimsOf(step).filter((claim) => overlaps(claim.range, range));
    if (claims.length && (depth === DEPTH || graph.nodes.size >= MOST_STEPS)) {
      graph.warnings = [`the walk stopped at depth ${depth}, with more to follow`];
      break;
    }
    for (const claim of claims) {
      const gaps = claim.unsupported.filter((gap) => overlaps(gap, range));
      for (const gap of gaps) addRange(graph.reach(step).unsupported, gap);
      for (const parent of claim.parents) {
        if (strength * parent.weight < FLOOR) continue;
        const used = narrowed(step, range, parent);
        const node = graph.reach(parent.step, used);
        if (parent.isSource) node.role = "source";
        graph.join(parent.step.number, step.number, parent.weight);
        const key = `${parent.step.number}:${used}`;
        if (!seen.has(key)) pending.push([parent.step, used, depth + 1, strength * parent.weight]);
        seen.add(key);
      }
    }
  }
  return graph;
}

/** The ready answer of `backtrail why`, which may come from another method. */
export function explainedGraph(run, { nodes, edges, sources, unsupported, warnings, method }) {
  const graph = Object.assign(new Graph("why"), { target: nodes[0].step, warnings, method });
  for (const node of nodes) {
    const { step, range } = run.place(node);
    const isWholeTarget = !node.depth && range[1] - range[0] === step.text.length;
    graph.reach(step, isWholeTarget ? null : range);
    for (const quote of node.also) graph.reach(step, rangeOfQuote(step, quote));
  }
  for (const { step } of sources) graph.nodes.get(step).role = "source";
  graph.nodes.get(graph.target).role = "target";
  for (const { parent, child, weight } of edges) graph.join(parent, child, weight);
  for (const { step, range } of unsupported.map((link) => run.place(link))) {
    addRange(graph.reach(step).unsupported, range);
  }
  return graph;
}
