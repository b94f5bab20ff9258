// A stretch of a step's text: folded where it is long, and highlighted where it is quoted.

import { el, icon, plural } from "./dom.js";
import { folded, overlaps } from "./ranges.js";

const CONTEXT = 120;
const LEAST_FOLD = 160;

/** Where the opening lines end. */
function headEnd(text, start, isProse) {
  const [lines, width] = isProse ? [14, 1200] : [7, 480];
  return (
    start +
    text
      .slice(start, start + width)
      .split("\n", lines)
      .join("\n").length
  );
}

/** Moves a cut to a line's start or a word's, and never between the halves of a character. */
function snapped(text, at) {
  const ahead = text.slice(at, at + 60);
  const found = /\n+/.exec(ahead) ?? / /.exec(ahead);
  if (at > 0 && found) return at + found.index + found[0].length;
  return /^[\udc00-\udfff]/.test(ahead) ? at + 1 : at;
}

/** Each layer is `[selector, ranges]`, the outermost first. */
function layered(text, [start, end], [layer, ...inner]) {
  if (!layer) return text.slice(start, end);
  const [selector, ranges] = layer;
  const nodes = [];
  let at = start;
  for (const range of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (at >= end || !overlaps(range, [at, end])) continue;
    const part = [Math.max(at, range[0]), Math.min(end, range[1])];
    nodes.push(layered(text, [at, part[0]], inner));
    nodes.push(el(selector, { "data-span": range.join("-") }, layered(text, part, inner)));
    at = part[1];
  }
  return [nodes, layered(text, [at, end], inner)];
}

/**
 * `look` has the ranges that are `claims`, `quotes`, `unsupported`, `hits` and kept `open`, and
 * says whether the `head` is open too. It may have `heat`.
 */
export function textElements(text, whole, look, isProse) {
  const open = [
    [whole[0], look.head ? snapped(text, headEnd(text, whole[0], isProse)) : whole[0]],
    ...look.open.map(([start, end]) => [
      snapped(text, Math.max(0, start - CONTEXT)),
      snapped(text, end + CONTEXT / 2),
    ]),
  ];
  const layers = [
    ["span.claim", look.claims],
    ["mark.quote", look.quotes],
    ["span.unsupported", look.unsupported],
    ["mark.hit", look.hits],
    ...(look.heat ? [["span.window", look.heat.windows]] : []),
    ...(look.heat?.levels.map((ranges, level) => [`span.heat.level-${level}`, ranges]) ?? []),
  ];
  return folded(whole, open, LEAST_FOLD).map(([start, end, isOpen]) =>
    isOpen
      ? layered(text, [start, end], layers)
      : el(
          "button.fold",
          { "data-fold": `${start}-${end}` },
          icon("unfold"),
          plural(end - start, "more character"),
        ),
  );
}
