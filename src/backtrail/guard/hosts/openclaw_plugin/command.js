// One event to the guard's command, and its answer.

import { execFile } from "node:child_process";

const TIMEOUT_MS = 10_000;
const ACTIONS = ["allow", "ask", "block"];

/** Resolves to the guard's objection, or to null. Rejects if the guard failed. */
export async function send([program, ...args], event) {
  const input = JSON.stringify(event, lean);
  const options = { timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 2 ** 24 };
  const output = await new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...options, windowsHide: true }, (error, out) => {
      if (error) reject(error.killed ? new Error("it gave no answer in time") : error);
      else resolve(out);
    });
    child.stdin.on("error", () => {}); // A command that quits early is judged by its exit code.
    child.stdin.end(input);
  });
  if (!output.trim()) return null;
  const decision = JSON.parse(output);
  if (!ACTIONS.includes(decision?.action)) throw new Error("its answer is no decision");
  return decision.action === "allow" ? null : decision;
}

/** Pictures are large and go unread, and half a surrogate pair is not valid UTF-8. */
function lean(key, value) {
  if (key === "data" && this.type === "image") return "";
  return typeof value === "string" ? value.toWellFormed() : value;
}
