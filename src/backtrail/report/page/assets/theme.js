// Light or dark: the system's choice, until the reader makes one.

import { recall, remember } from "./storage.js";

const { dataset: themed } = document.documentElement;
themed.theme = recall("theme") ?? "";

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  themed.theme = (themed.theme || system) === "dark" ? "light" : "dark";
  remember("theme", themed.theme === system ? null : themed.theme);
}
