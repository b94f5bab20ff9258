// Starts the page, and shows the view that the route names.

import { index, rows } from "./data.js";
import { byId, count, fill, spelled } from "./dom.js";
import { toggleFilter } from "./filters.js";
import { showList } from "./list.js";
import { downloadMarks, isMarked } from "./marks.js";
import { showOverview } from "./overview.js";
import { closeRun, copyLink, drawControls, markRun, showRun, toggleOnlyTrail } from "./reader.js";
import { NO_RUN, go, onRoute, openRun, route } from "./route.js";
import { toggleTheme } from "./theme.js";

const BUTTONS = {
  "to-overview": () => go(NO_RUN),
  "to-runs": () => go({ ...NO_RUN, view: "runs" }),
  "to-answer": () => openRun(rows[0], { why: 1 }),
  marked: () => toggleFilter("marked", "1", { view: "runs" }),
  download: downloadMarks,
  theme: toggleTheme,
  "to-help": () => byId("help").showModal(),
  only: toggleOnlyTrail,
  copy: copyLink,
  right: () => markRun("right"),
  wrong: () => markRun("wrong"),
};

function showView() {
  const isRun = "run" in route;
  document.body.dataset.view = isRun ? "run" : route.view === "runs" ? "runs" : "overview";
  document.title = spelled(`${isRun ? `${route.run} · ` : ""}Backtrail report`);
  showList();
  if (isRun) return showRun();
  closeRun();
  showOverview();
}

function showMarks() {
  const total = rows.filter(isMarked).length;
  fill(byId("marked"), `${count(total)} marked`);
  byId("marks").hidden = !total;
  showList();
  drawControls();
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
byId("help").addEventListener("click", ({ target }) => target.id === "help" && target.close());
byId("to-answer").hidden = !index.explanation;
fill(
  byId("made"),
  new Date(index.made).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
);
addEventListener("marks", showMarks);
onRoute(showView);
if (index.explanation && !location.hash) openRun(rows[0], { why: 1 }, { replace: true });
else showView();
showMarks();
