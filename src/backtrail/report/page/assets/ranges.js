// Half-open ranges, `[start, end]`, of characters or of steps.

export const overlaps = (a, b) => a[0] < b[1] && b[0] < a[1];

/** Cuts `whole` into `[start, end, isOpen]` pieces. No fold is shorter than `least`. */
export function folded([first, last], open, least) {
  const pieces = [];
  let at = first;
  const keep = (end) => {
    if (pieces.at(-1)?.[2]) pieces.at(-1)[1] = end;
    else pieces.push([at, end, true]);
    at = end;
  };
  const inside = open.filter((range) => overlaps(range, [first, last]));
  for (const [start, end] of [...inside.sort((a, b) => a[0] - b[0]), [last, last]]) {
    if (start - at >= least) {
      pieces.push([at, start, false]);
      at = start;
    }
    if (Math.min(end, last) > at) keep(Math.min(end, last));
  }
  return pieces;
}
