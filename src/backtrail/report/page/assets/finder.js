// Finding words in a run. The browser's own search cannot see what is folded.

import { byId, count, fill } from "./dom.js";

const MOST_HITS = 5000;

function hitsIn(run, words) {
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  const hits = [];
  for (const { number, text } of words ? run.steps : []) {
    for (const { 0: found, index: start } of text.matchAll(pattern)) {
      if (hits.push({ step: number, range: [start, start + found.length] }) === MOST_HITS) {
        return hits;
      }
    }
  }
  return hits;
}

export function attachFinder(transcript) {
  const input = byId("find");
  let hits = [];
  let at = 0;
  const show = () => {
    transcript.hit = hits[at];
    transcript.draw();
    if (hits[at]) transcript.goTo(hits[at].step, { centre: true, focus: false });
    const total = count(hits.length) + (hits.length === MOST_HITS ? "+" : "");
    fill(byId("found"), input.value && (hits.length ? `${count(at + 1)}/${total}` : "none"));
  };
  input.value = "";
  fill(byId("found"));
  input.oninput = () => {
    [hits, at] = [hitsIn(transcript.run, input.value), 0];
    show();
  };
  input.onkeydown = ({ key, shiftKey }) => {
    if (key !== "Enter" || !hits.length) return;
    at = (at + (shiftKey ? hits.length - 1 : 1)) % hits.length;
    show();
  };
}
