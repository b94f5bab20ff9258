// One conversation's line to the guard: in order, within the host's time, and with no gaps.

import { send } from "./command.js";

// OpenClaw waits 15 s for a hook, and then sends an outgoing message unchecked.
const DEADLINE_MS = 12_000;
const FAILURE =
  "Backtrail stopped this step, because it was unable to check it. The step itself may be fine. " +
  "The user can look into the cause.";
// `after_tool_call` cuts a text at 8,000 characters, although the model reads on.
const CUT = "\n…(truncated)…";
const HOOKED_ROLES = ["user", "assistant", "toolResult"];

export function failure(error) {
  const cause = String(error?.message ?? error);
  const message = `Backtrail could not check this step: ${cause}`;
  return { action: "block", reason: FAILURE, message, error: cause, unanswered: true };
}

export class Session {
  attended = false;
  running = false;
  runId;
  #cwd;
  #prompts = [];
  #lastReply;
  #caughtUp = false;
  #queue = Promise.resolve();
  #unsent = [];
  #calls = new Map();

  constructor(id) {
    this.id = id;
  }

  /** `command` and `warn` change when the host reloads the plugin, which a session outlives. */
  connect(command, warn) {
    return Object.assign(this, { command, warn });
  }

  begin({ runId, cwd, attended, ...input }) {
    this.running = true;
    this.#prompts.push(input.prompt);
    // A retry or a revision has the same id, and a prompt that is not the user's.
    if (runId && runId === this.runId) return;
    [this.runId, this.#cwd, this.#prompts, this.attended] = [runId, cwd, [input.prompt], attended];
    this.#calls.clear();
    this.observe("UserPromptSubmit", input);
  }

  /** The user may speak while the agent works, and no prompt hook fires for that. */
  heard(prompt, provenance) {
    if (!this.running || !prompt || this.#prompts.some((known) => known?.includes(prompt))) return;
    this.observe("UserPromptSubmit", { prompt, provenance });
  }

  checkCall(tool_name, tool_input, tool_use_id) {
    const call = { tool_name, tool_input, tool_use_id };
    const answer = this.#check("PreToolUse", call);
    this.#calls.set(tool_use_id, { call });
    return answer;
  }

  /** The guard takes any result of a call that it asked about as the user's yes. */
  expectResult(callId, expected) {
    const entry = this.#calls.get(callId);
    if (entry) entry.reported = !expected;
  }

  /** A result as `after_tool_call` gives it. One that was cut waits for `written`. */
  finished(tool_name, tool_input, tool_use_id, text, failed) {
    const known = this.#calls.get(tool_use_id);
    if (known?.reported) return;
    const entry = { call: { tool_name, tool_input, tool_use_id } };
    if (tool_use_id) this.#calls.set(tool_use_id, entry);
    if (tool_use_id && text.includes(CUT)) entry.cut = [text, failed];
    else this.#reportWhole(entry, text, failed);
  }

  /** A result as it goes into the transcript. */
  written(callId, text, failed) {
    const entry = this.#calls.get(callId);
    if (entry && !entry.reported) this.#reportWhole(entry, text, failed);
  }

  /** Three hooks ask about one reply, and the guard tells of a fault only once. */
  async checkReply(text) {
    if (this.#lastReply?.text === text) return this.#lastReply.objection;
    const objection = await this.#check("Stop", { last_assistant_message: text });
    this.#lastReply = objection?.unanswered ? undefined : { text, objection };
    return objection;
  }

  observe(name, fields) {
    const event = this.#event(name, fields);
    this.#lastReply = undefined;
    this.#enqueue(() => {
      if (event.history) event.history = this.#news(event.history);
      this.#unsent.push(event);
      return this.#catchUp();
    }).catch((error) => this.warn(`Backtrail has yet to see a step: ${error.message}`));
  }

  settled() {
    return this.#queue;
  }

  /** The host rewords old prompts, which the guard would take for new ones. */
  #news(history) {
    const whole = !this.#caughtUp || this.#unsent.length > 0;
    // All that was missed is in it, so an outage ends with the next turn.
    [this.#caughtUp, this.#unsent] = [true, []];
    return whole ? history : history.filter((message) => !HOOKED_ROLES.includes(message?.role));
  }

  #reportWhole(entry, text, failed) {
    Object.assign(entry, { reported: true, cut: undefined });
    this.#report(entry.call, text, failed);
  }

  #report(call, text, failed) {
    if (failed) this.observe("PostToolUseFailure", { ...call, error: text });
    else this.observe("PostToolUse", { ...call, tool_response: text });
  }

  /** Never rejects: a failure is an objection. */
  #check(name, fields) {
    for (const entry of this.#calls.values()) {
      if (entry.cut) this.#report(entry.call, ...entry.cut);
      entry.cut = undefined;
    }
    const event = this.#event(name, fields);
    const answer = this.#enqueue(async () => {
      await this.#catchUp();
      return send(this.command, event);
    });
    return inTime(answer).catch((error) => {
      const objection = failure(error);
      this.warn(objection.message);
      return objection;
    });
  }

  /** An observation stays first in line until it gets through, so no check passes without it. */
  async #catchUp() {
    while (this.#unsent.length) {
      const answer = await send(this.command, this.#unsent[0]);
      if (answer?.error) throw new Error(answer.error);
      this.#unsent.shift();
    }
  }

  #event(name, fields) {
    const where = { session_id: this.id, cwd: this.#cwd, attended: this.attended };
    return { ...where, hook_event_name: name, ...fields };
  }

  #enqueue(task) {
    const done = this.#queue.then(task);
    this.#queue = done.catch(() => {});
    return done;
  }
}

function inTime(answer) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(reject, DEADLINE_MS, new Error("it gave no answer in time"));
  });
  return Promise.race([answer, late]).finally(() => clearTimeout(timer));
}
