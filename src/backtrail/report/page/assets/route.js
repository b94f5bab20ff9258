// What is shown lives in the URL's hash, so that every view has a link and Back works.

const readHash = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export let route = readHash();
export const NO_SELECTION = { step: null, span: null, trail: null, why: null };
export const NO_RUN = { ...NO_SELECTION, run: null, copy: null, view: null };

/** Changes some keys; null removes one. */
export function go(changes, { replace = false } = {}) {
  const kept = Object.entries({ ...route, ...changes }).filter(([, value]) => value != null);
  const hash = `#${new URLSearchParams(kept)}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](0, "", hash);
  dispatchEvent(new Event("hashchange"));
}

export function openRun(row, more, options) {
  go({ ...NO_RUN, run: row.id, copy: row.copy > 1 ? row.copy : null, ...more }, options);
}

export function onRoute(listener) {
  addEventListener("hashchange", () => {
    route = readHash();
    listener();
  });
}
