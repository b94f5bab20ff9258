// Stands in for OpenClaw: fires the hooks that stdin lists, and prints what each returned.

import { readFileSync } from "node:fs";

const { entry, config, steps, hurry } = JSON.parse(readFileSync(0, "utf8"));

if (hurry) {
  const real = setTimeout;
  globalThis.setTimeout = (callback, delay, ...rest) => real(callback, delay / 100, ...rest);
}

async function load(instance) {
  const hooks = {};
  const { default: plugin } = await import(`${entry}?${instance}`);
  const on = (name, handler) => (hooks[name] = handler);
  plugin.register({ on, pluginConfig: config, logger: { warn: console.error } });
  return hooks;
}

// The real host gives a run's hooks to one copy of the module, and delivery to another.
const [running, delivering] = [await load("running"), await load("delivering")];
const answers = [];
for (const { hook, event, ctx, resolve } of steps) {
  const hooks = hook.endsWith("_sending") ? delivering : running;
  const pending = hooks[hook]?.(event, ctx);
  const answer = ["after_tool_call", "llm_input"].includes(hook) ? undefined : await pending;
  if (resolve) answer.requireApproval.onResolution(resolve);
  answers.push(answer ?? null);
}
console.log(JSON.stringify(answers));
