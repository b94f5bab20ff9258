// Making elements. Every string goes through `visible`, so no text of a log is ever markup.

// Line ends and tabs are left alone, and so are the joiners inside an emoji.
const HIDDEN = new RegExp(
  String.raw`(?:(?![\n\t]|\r\n|(?<=\p{Emoji})\ufe0f(?!\ufe0f)` +
    String.raw`|(?<=\p{ExtPict}[\ufe0f\p{EMod}]?)\u200d(?=\p{ExtPict}))` +
    String.raw`[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]){1,1000}`,
  "gu",
);
const ICONS = {
  check: "M3 8.5l3.2 3.2L13 4.8",
  cross: "M4 4l8 8M12 4l-8 8",
  unfold: "M5 6l3-3 3 3M5 10l3 3 3-3",
  warning: "M8 2.2l6.2 11H1.8zM8 6.5v3M8 11.3v.01",
};

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const oneLine = (text, width) =>
  text
    .slice(0, width)
    .replace(/[ \t\r\n]+/g, " ")
    .trim() + (text.length > width ? "…" : "");

function spell(character) {
  const code = character.codePointAt(0);
  // Invisible twins of ASCII: show what they say.
  if (code >= 0xe0020 && code < 0xe007f) return String.fromCodePoint(code - 0xe0000);
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

export const spelled = (text) => text.replace(HIDDEN, (run) => [...run].map(spell).join(""));

function* visible(text) {
  let at = 0;
  for (const { 0: run, index: start } of text.matchAll(HIDDEN)) {
    yield text.slice(at, start);
    yield el("span.invisible", { title: "Invisible in the log" }, spelled(run));
    at = start + run.length;
  }
  yield text.slice(at);
}

/** Replaces the children. Arrays are flattened, and what is false, null or empty is left out. */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    for (const node of child instanceof Node ? [child] : visible(String(child))) {
      if (node) fragment.append(node);
    }
  }
  element.replaceChildren(fragment);
  return element;
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, spelled(String(value)));
  }
  return element;
}

/** `el("p.note", {title: "optional attributes"}, ...children)` */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) set(element, children.shift());
  return fill(element, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: ICONS[name] }),
  );

/** Redraws part of the page, and gives focus back to the control with the same `data-key`. */
export function keepingFocus(redraw) {
  const key = document.activeElement?.dataset.key;
  redraw();
  if (key)
    document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function announce(message) {
  fill(byId("toast"), el("span", message));
}

export const notice = (tone, title, ...text) =>
  el(`div.notice.${tone}`, icon("warning"), el("p", el("strong", title), " ", text));
