// The graph beside the transcript: a dot at each quote, and a line from parent to child.

import { fill, svg } from "./dom.js";

const LANE_WIDTH = 7;
const FEW_EDGES = 8;

/** The edges into one step share a lane, and short ones lie nearest to the text. */
function lanesOf(edges) {
  const tops = new Map();
  for (const { parent, child } of edges)
    tops.set(child, Math.min(parent, tops.get(child) ?? child));
  const taken = [];
  const lanes = new Map();
  for (const [child, top] of [...tops].sort((a, b) => a[0] - a[1] - (b[0] - b[1]))) {
    const isFree = (lane) => lane.every(([from, to]) => to <= top || child <= from);
    const free = taken.findIndex(isFree);
    lanes.set(child, free < 0 ? taken.push([]) - 1 : free);
    taken[lanes.get(child)].push([top, child]);
  }
  return { lanes, total: taken.length };
}

/** The first line of a step's first quote, or else its heading. */
export function anchorOf(element) {
  const anchor = element.querySelector("mark.quote") ?? element.querySelector(".kind");
  return anchor.getClientRects()[0] ?? element.getBoundingClientRect();
}

export function drawGutter(canvas, graph, elementOf) {
  const { top, width } = canvas.getBoundingClientRect();
  if (!graph || !width) return fill(canvas);
  const heights = new Map();
  for (const number of graph.numbers) {
    const box = anchorOf(elementOf(number));
    heights.set(number, Math.round(box.top + box.height / 2 - top));
  }
  const edges = [...graph.edges.values()];
  const { lanes, total } = lanesOf(edges);
  const x = width - 11;
  const nearest = x - Math.min(19, x / 2);
  const spacing = Math.min(LANE_WIDTH, (nearest - 6) / Math.max(total - 1, 1));
  const lines = edges.map(({ parent, child, weight }) => {
    const [from, to] = [heights.get(parent), heights.get(child)];
    const lane = nearest - spacing * lanes.get(child);
    const bend = Math.min(8, (to - from) / 2);
    const d =
      `M${x} ${from}H${lane + bend}Q${lane} ${from} ${lane} ${from + bend}` +
      `V${to - bend}Q${lane} ${to} ${lane + bend} ${to}H${x - 6}m-3.5-3l3.5 3-3.5 3`;
    // Of many edges, those further back recede, until the pointer is on one of their steps.
    const isDirect = edges.length <= FEW_EDGES || child === graph.target;
    const strength = (isDirect ? 1 : 0.55) * (0.35 + 0.65 * Math.min(weight, 1));
    const style = { color: `color-mix(in srgb, var(--fill) ${100 * strength}%, var(--page))` };
    return { strength, path: svg("path", { class: `edge at${parent} at${child}`, d, style }) };
  });
  const dots = [...heights].map(([number, y]) => {
    const { role } = graph.nodes.get(number);
    const diamond = `M${x} ${y - 4.5}l4.5 4.5-4.5 4.5-4.5-4.5z`;
    if (role === "source") return svg("path", { class: "node source", d: diamond });
    return svg("circle", { class: `node ${role}`, cx: x, cy: y, r: 3.75 });
  });
  fill(
    canvas,
    lines.sort((a, b) => a.strength - b.strength).map(({ path }) => path),
    dots,
  );
}

/** Brings a step's own edges to the front. */
export function lightEdges(canvas, number) {
  for (const edge of canvas.querySelectorAll(".edge")) {
    const isLit = edge.classList.toggle("lit", edge.classList.contains(`at${number}`));
    if (isLit) canvas.querySelector(".node").before(edge);
  }
}
