// One run, ready to show. From here on, offsets count UTF-16 units, as JavaScript does.

/** A token's divergence, where 1 is the 99th percentile of successful runs. */
export const HEAT_LEVELS = [0.5, 0.75, 1, 1.5];

/** Every scalar with its path, in the order of Python's `argument_values`. */
export function* scalars(value, path = "", key = "") {
  if (Array.isArray(value)) {
    for (const [at, item] of value.entries()) {
      yield* scalars(item, value.length > 1 ? `${path}[${at}]` : path, key);
    }
  } else if (value && typeof value === "object") {
    for (const [name, item] of Object.entries(value)) {
      yield* scalars(item, path ? `${path}.${name}` : name, name);
    }
  } else if (value != null) yield { path, key, value };
}

function descriptionOf({ description = "", parameters }) {
  const notes = [...scalars(parameters)].filter(({ key }) => key === "description");
  return [description, ...notes.map(({ value }) => value)].join("\n\n");
}

function inUnits(step, range) {
  step.astral ??= Array.from(
    step.text.matchAll(/[\u{10000}-\u{10ffff}]/gu),
    (match, before) => match.index - before,
  );
  return range.map((offset) => offset + step.astral.findLastIndex((at) => at < offset) + 1);
}

export function rangeOfQuote(step, quote) {
  const start = quote ? step.text.indexOf(quote) : -1;
  return start < 0 ? null : [start, start + quote.length];
}

export class Run {
  #moved;
  #claims = new Map();

  constructor(row, { result, transcript }) {
    const { steps = [], tools = [] } = transcript?.log.run ?? {};
    Object.assign(this, { row, result, first: 1 - tools.length, last: steps.length });
    // Tool descriptions come before every step, so they take the numbers up to 0.
    const descriptions = tools.map((tool, at) => ({
      number: this.first + at,
      kind: "description",
      tool: tool.name,
      text: descriptionOf(tool),
    }));
    this.steps = [...descriptions, ...steps];
    this.#moved = transcript?.moved ?? {};
    this.heat = transcript?.heat;
    for (const claim of transcript?.claims ?? []) {
      if (!this.#claims.has(claim[0])) this.#claims.set(claim[0], []);
      this.#claims.get(claim[0]).push(claim);
    }
  }

  step(number) {
    return this.steps[number - this.first];
  }

  /** The single hops that start in a step. */
  claimsOf(step) {
    step.claims ??= (this.#claims.get(step.number) ?? []).map(([, start, end, parents, gaps]) => ({
      range: inUnits(step, [start, end]),
      parents: parents.map(([number, from, to, weight, isSource]) => {
        const parent = this.step(number);
        return { step: parent, range: inUnits(parent, [from, to]), weight, isSource };
      }),
      unsupported: gaps.map((range) => inUnits(step, range)),
    }));
    return step.claims;
  }

  /** A step's tokens by their level of heat, its windows, and the ranges that are anomalous. */
  heatOf(step) {
    if (!this.heat) return null;
    const ranges = (stretches, from = 0, to = Infinity) =>
      stretches
        .filter(([number, , , score]) => number === step.number && score > from && score <= to)
        .map(([, start, end]) => inUnits(step, [start, end]));
    const { tokens, windows, notes } = this.heat;
    const scores = tokens.filter(([number]) => number === step.number).map((token) => token[3]);
    return (step.heat ??= {
      levels: HEAT_LEVELS.map((from, at) => ranges(tokens, from, HEAT_LEVELS[at + 1])),
      windows: ranges(windows),
      anomalous: [...ranges(tokens, 1), ...ranges(windows)],
      peak: scores.reduce((a, b) => Math.max(a, b), 0),
      note: notes[step.number],
    });
  }

  /** The `{step, range}` that a link quotes, or null without a transcript. */
  place({ step: number, start, end, tool, quote }) {
    if (number === 0) {
      const named = this.steps.filter((step) => step.number < 1 && step.tool === tool);
      const step = named.find((step) => rangeOfQuote(step, quote)) ?? named[0];
      return step ? { step, range: rangeOfQuote(step, quote) ?? [0, step.text.length] } : null;
    }
    const step = this.step(number);
    const range = this.#moved[`${number}:${start}:${end}`] ?? [start, end];
    return step ? { step, range: inUnits(step, range) } : null;
  }
}
