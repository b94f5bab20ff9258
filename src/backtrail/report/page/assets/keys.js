// The keyboard. One table drives both the keys and their help.

import { byId, el, fill } from "./dom.js";
import { moveListCursor, openListCursor, openNeighbour } from "./list.js";
import { downloadMarks } from "./marks.js";
import { askAtCursor, copyLink, markRun, nextFinding } from "./reader.js";
import { toggleOnlyTrail, transcript } from "./reader.js";
import { NO_RUN, NO_SELECTION, go, route } from "./route.js";
import { toggleTheme } from "./theme.js";

const ALIASES = { ArrowDown: "j", ArrowUp: "k", ArrowRight: "l", ArrowLeft: "h", Escape: "Esc" };

const inList = () => !transcript || document.activeElement === byId("runs");

function moveCursor(by) {
  if (!inList()) return transcript.move(by);
  byId("runs").focus();
  moveListCursor(by);
}

function enter() {
  if (!inList()) return askAtCursor();
  byId("runs").blur();
  byId("scroller").focus();
  openListCursor();
}

function back() {
  if (route.step || route.why) return go(NO_SELECTION);
  go(NO_RUN);
  byId("runs").focus();
}

function search() {
  if (!byId("search").offsetParent) go({ ...NO_RUN, view: "runs" });
  byId("search").select();
  byId("search").focus();
}

/** With two keys, the action is given 1 for the first and -1 for the second. */
const KEYS = {
  Move: [
    ["j k", "Next or previous step, or row of the list", moveCursor],
    ["J K", "Open the next or previous run", openNeighbour],
    ["Enter", "Open the run, or trace the step", enter],
    ["Esc", "Back to the findings, then the overview", back],
    ["/", "Search the runs", search],
    ["s", "Find in this run", () => byId("find").focus()],
  ],
  Trace: [
    ["n p", "Next or previous step of the trail", (by) => transcript?.follow(by)],
    ["l h", "Trace the next or previous sentence", askAtCursor],
    ["f", "Next finding", nextFinding],
    ["o", "Show only the trail", toggleOnlyTrail],
    ["e", "Unfold or fold the step", () => transcript?.toggleText()],
  ],
  Review: [
    ["y x", "Mark the verdict right or wrong", (by) => markRun(by > 0 ? "right" : "wrong")],
    ["d", "Download the marks", downloadMarks],
    ["c", "Copy a link to this view", copyLink],
  ],
  Page: [
    ["t", "Light or dark theme", toggleTheme],
    ["?", "This help", () => byId("help").showModal()],
  ],
};

function inField(event) {
  const leavesSearch = event.target.id === "search" && ["Enter", "ArrowDown"].includes(event.key);
  if (event.key !== "Escape" && !leavesSearch) return;
  event.preventDefault();
  byId(event.target.id === "find" ? "scroller" : "runs").focus();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open) return;
  if (event.target.matches("input, select")) return inField(event);
  if (event.key === "Enter" && event.target.matches("button")) return;
  const key = ALIASES[event.key] ?? event.key;
  for (const [keys, , action] of Object.values(KEYS).flat()) {
    const at = keys.split(" ").indexOf(key);
    if (at < 0) continue;
    event.preventDefault();
    return action(at ? -1 : 1);
  }
});

const keyHelp = ([keys, meaning]) => [
  el(
    "dt",
    keys.split(" ").map((key) => el("kbd", key)),
  ),
  el("dd", meaning),
];
fill(
  byId("keys"),
  Object.entries(KEYS).map(([name, keys]) =>
    el("section", el("h3", name), el("dl", keys.map(keyHelp))),
  ),
);
