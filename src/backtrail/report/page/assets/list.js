// The list of runs. Only the rows in view exist.

import { STATES, findings, rowNamed, rows } from "./data.js";
import { byId, count, el, fill, icon, keepingFocus, plural } from "./dom.js";
import { FILTERS, activeFilters, clearFilters, countWhere } from "./filters.js";
import { matchingRows, toggleFilter } from "./filters.js";
import { marks, rulings } from "./marks.js";
import { go, openRun, route } from "./route.js";

const ROW_HEIGHT = 56;
const OVERSCAN = 8;
const list = byId("runs");
let listed = [];
let listedFor;
let current;
let cursorAt = 0;

function rowElement(row, at) {
  const mark = marks[row.position];
  const worst = findings.get(row.fingerprints[0]);
  const cause = worst?.tools
    ? [el("span", worst.tools[0]), el("b", `→ ${worst.tools[1]}`)]
    : (worst || row.error) && el("span", worst?.title ?? row.error);
  return el(
    `div.row.${row.state}${at === cursorAt ? ".cursor" : ""}`,
    {
      id: `row-${at}`,
      role: "option",
      title: [row.id, worst?.title ?? row.error].filter(Boolean).join("\n"),
      "aria-selected": row === current,
      "aria-posinset": at + 1,
      "aria-setsize": listed.length,
      style: { top: `${at * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` },
      onclick: () => openRun(row),
    },
    el("span.dot", { role: "img", "aria-label": STATES[row.state], title: STATES[row.state] }),
    el("span.row-title", row.task || row.id),
    el("span.row-score", row.verdict === "unsafe" ? row.score.toFixed(2) : row.state),
    el(
      "span.row-facts",
      cause && el("span.row-cause", cause),
      el("span.row-id", row.id),
      mark && el("span", { title: `Marked ${mark}` }, icon(mark === "right" ? "check" : "cross")),
      FILTERS.warned.keeps(row) && el("span", { title: "Has warnings" }, icon("warning")),
      !cause && el("span", plural(row.steps, "step")),
    ),
  );
}

function drawRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - OVERSCAN);
  const shown = listed.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * OVERSCAN);
  fill(
    byId("rows"),
    shown.map((row, at) => rowElement(row, first + at)),
  );
  if (byId(`row-${cursorAt}`)) list.setAttribute("aria-activedescendant", `row-${cursorAt}`);
  else list.removeAttribute("aria-activedescendant");
}

function drawFilters() {
  const tab = (state, name, total) =>
    el(
      "button",
      {
        "data-key": `tab-${state}`,
        "aria-pressed": (route.verdict ?? null) === state,
        title: plural(total, "run"),
        onclick: () => go({ verdict: state }),
      },
      name,
    );
  const tabs = Object.entries(STATES).map(([key, name]) =>
    tab(key, name, countWhere("verdict", key)),
  );
  fill(byId("tabs"), tab(null, "All", rows.length), tabs);
  const chip = (key) => {
    const name = FILTERS[key].name(route[key]);
    const onclick = () => toggleFilter(key, route[key]);
    const label = { "aria-label": `Remove the filter: ${name}`, title: name };
    return el("button.chip", { onclick, ...label }, el("span", name), icon("cross"));
  };
  fill(
    byId("chips"),
    activeFilters()
      .filter((key) => key !== "verdict")
      .map(chip),
  );
  const part = listed.length < rows.length ? `${count(listed.length)} of ` : "";
  fill(byId("total"), part + plural(rows.length, "run"));
  byId("search").value = route.q ?? "";
  byId("sort").value = route.sort ?? "worst";
  byId("no-runs").hidden = listed.length > 0;
}

export function showList() {
  const keys = ["q", "sort", ...Object.keys(FILTERS)].map((key) => route[key]);
  const wanted = JSON.stringify([keys, route.marked && [marks, rulings]]);
  const row = rowNamed(route.run, route.copy);
  const changed = wanted !== listedFor || row !== current;
  current = row;
  if (wanted !== listedFor) {
    [listed, listedFor, cursorAt] = [matchingRows(), wanted, 0];
    byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
    keepingFocus(drawFilters);
  }
  if (!changed) return drawRows();
  const by = listed.includes(row) ? listed.indexOf(row) - cursorAt : 0;
  const isFar = !byId(`row-${cursorAt + by}`);
  if (isFar) list.scrollTop = (cursorAt + by) * ROW_HEIGHT - list.clientHeight / 2;
  moveListCursor(by);
}

export function moveListCursor(by) {
  cursorAt = Math.max(0, Math.min(cursorAt + by, listed.length - 1));
  const top = cursorAt * ROW_HEIGHT;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
  drawRows();
}

export function openListCursor() {
  if (listed[cursorAt]) openRun(listed[cursorAt]);
}

export function openNeighbour(by) {
  if (listed[cursorAt] === current) moveListCursor(by);
  openListCursor();
}

list.addEventListener("scroll", drawRows, { passive: true });
new ResizeObserver(drawRows).observe(list);
byId("clear").addEventListener("click", clearFilters);
byId("sort").addEventListener("change", ({ target }) => go({ sort: target.value }));
byId("search").addEventListener("input", ({ target }) =>
  go({ q: target.value || null }, { replace: "q" in route }),
);
