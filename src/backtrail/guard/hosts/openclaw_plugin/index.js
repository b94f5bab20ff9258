// Backtrail's guard for OpenClaw. The judging happens in `backtrail guard hook openclaw`.

import { randomUUID } from "node:crypto";

import { Session, failure } from "./session.js";

const COMMAND = ["backtrail", "guard", "hook", "openclaw"];
const UNATTENDED = ["cron", "heartbeat", "memory"];
const MOST_KEPT = 1000;
const DRAFT_LIFE_MS = 5 * 60_000;
// OpenClaw copies what it delivers into the transcript, so these quote nothing.
const WITHHELD = "Backtrail withheld this reply as unsafe. The gateway's log says why.";
const UNCHECKED = "Backtrail withheld this reply, unable to check it. The gateway's log says why.";

// OpenClaw loads this module several times in one process, and again when settings change.
const shared = (globalThis[Symbol.for("backtrail.openclaw.v1")] ??= {
  sessions: new Map(),
  idsByKey: new Map(),
  drafts: new Map(),
  hostTexts: new Map(),
  openApprovals: new Set(),
});

export default {
  id: "backtrail",
  name: "Backtrail",
  register(api) {
    const { monitor = false, command = monitor ? [...COMMAND, "--monitor"] : COMMAND } =
      api.pluginConfig ?? {};
    const warn = (text) => api.logger.warn(text);
    const sessionOf = (ctx) => findSession(ctx).connect(command, warn);
    observe(api, sessionOf);
    if (monitor) {
      watch(api, sessionOf);
    } else {
      guardCalls(api, sessionOf);
      guardReplies(api, sessionOf, warn);
    }
  },
};

/** A key names a chat and outlives `/new`, so the id is the run. Some hooks get only the key. */
function findSession({ sessionId, sessionKey, runId } = {}) {
  const id = sessionId || shared.idsByKey.get(sessionKey) || sessionKey || runId || randomUUID();
  if (sessionId && sessionKey) keep(shared.idsByKey, sessionKey, sessionId);
  return keep(shared.sessions, id, shared.sessions.get(id) ?? new Session(id));
}

function keep(recent, key, value) {
  recent.delete(key);
  recent.set(key, value);
  if (recent.size > MOST_KEPT) recent.delete(recent.keys().next().value);
  return value;
}

function observe(api, sessionOf) {
  const begin = ({ prompt, systemPrompt }, history, ctx) =>
    sessionOf(ctx).begin({
      runId: ctx.runId,
      cwd: ctx.workspaceDir,
      attended: !UNATTENDED.includes(ctx.trigger) && !ctx.jobId,
      prompt,
      provenance: ctx.inputProvenance,
      system: systemPrompt,
      history,
    });

  // Only this hook tells where a prompt came from. Anything but a pass would end the run.
  api.on("before_agent_run", (event, ctx) => {
    begin(event, event.messages, ctx);
    return { outcome: "pass" };
  });
  // The Codex and Copilot runtimes lack the hook above.
  api.on("llm_input", (event, ctx) => begin(event, event.historyMessages, ctx));

  api.on("after_tool_call", ({ toolName, params, toolCallId, result, error }, ctx) => {
    const text = textOf(result?.content ?? result) || error || "";
    sessionOf(ctx).finished(toolName, params, toolCallId, text, Boolean(error));
  });
  api.on("before_message_write", ({ message }, ctx) => {
    if (!shared.idsByKey.has(ctx.sessionKey)) return;
    if (message.role === "toolResult") {
      sessionOf(ctx).written(message.toolCallId, textOf(message.content), message.isError);
    } else if (message.role === "user") {
      sessionOf(ctx).heard(textOf(message.content), message.provenance);
    }
  });
  // A one-shot run exits once this hook returns.
  api.on("agent_end", (_, ctx) => {
    const session = sessionOf(ctx);
    session.running = false;
    return session.settled();
  });
}

/** Registers no delivery hook, because that alone turns off streamed previews. */
function watch(api, sessionOf) {
  api.on("before_tool_call", ({ toolName, params, toolCallId }, ctx) => {
    void sessionOf(ctx).checkCall(toolName, params, toolCallId);
  });
  api.on("llm_output", async ({ assistantTexts }, ctx) => {
    const reply = assistantTexts?.at(-1);
    if (reply) await sessionOf(ctx).checkReply(reply);
  });
}

function guardCalls(api, sessionOf) {
  api.on("before_tool_call", async ({ toolName, params, toolCallId }, ctx) => {
    const session = sessionOf(ctx);
    const objection = await session.checkCall(toolName, params, toolCallId);
    if (!objection) return undefined;
    session.expectResult(toolCallId, objection.action === "block" && !objection.unanswered);
    // Outside a turn, OpenClaw hands an approval's description to the caller, maybe a model.
    if (objection.action === "ask" && session.attended && session.running) {
      return { requireApproval: approval(session, toolCallId, objection) };
    }
    return { block: true, blockReason: objection.reason || "Backtrail stopped this call." };
  });
}

function approval(session, callId, { message, step }) {
  // The request may go out as a message. This mark, which no model sees, lets it pass.
  const mark = randomUUID().slice(0, 8);
  shared.openApprovals.add(mark);
  return {
    title: `Backtrail asks about this call (${mark})`,
    description: shorten(message || "The guard wants a person to decide.", 500),
    allowedDecisions: ["allow-once", "deny"],
    onResolution(answer) {
      shared.openApprovals.delete(mark);
      if (answer !== "allow-once") return;
      session.expectResult(callId, true);
      if (step) session.observe("Approve", { step });
    },
  };
}

function guardReplies(api, sessionOf, warn) {
  api.on("before_agent_finalize", async ({ lastAssistantMessage }, ctx) => {
    const text = lastAssistantMessage?.trim();
    const objection = text && (await checkDraft(sessionOf(ctx), text));
    if (!objection || objection.error) return undefined;
    const { reason } = objection;
    const retry = { instruction: reason, idempotencyKey: "backtrail", maxAttempts: 1 };
    return { action: "revise", reason, retry };
  });

  /** What to send in place of `content`, if anything. The host would send it on a throw. */
  async function noticeFor(content, ctx) {
    const objection = await checkOutgoing(content, ctx, sessionOf).catch(failure);
    if (!objection) return undefined;
    warn(`Backtrail withheld a reply. ${objection.message}`);
    return objection.error ? UNCHECKED : WITHHELD;
  }

  // This comes first on most paths, knows the session, and can drop attachments too.
  api.on("reply_payload_sending", async ({ payload, kind, sessionKey }, ctx) => {
    const where = { ...ctx, sessionKey: sessionKey ?? ctx.sessionKey };
    const text = payload.text || payload.spokenText;
    if ((kind === "tool" || payload.isStatusNotice) && text) {
      // The host's own notice, or its display of a tool's work, is not the agent's word.
      keep(shared.hostTexts, text, true);
      return undefined;
    }
    const notice = await noticeFor(text, where);
    return notice && { payload: { text: notice, replyToId: payload.replyToId } };
  });
  api.on("message_sending", async ({ content, metadata }, ctx) => {
    if (shared.hostTexts.delete(content)) return undefined;
    const notice = await noticeFor(content, ctx);
    if (!notice) return undefined;
    // New content would leave the attachments in place.
    const cancel = metadata?.mediaUrls?.length > 0;
    return cancel ? { cancel, cancelReason: notice } : { content: notice };
  });
}

async function checkDraft(session, text) {
  const objection = await session.checkReply(text);
  const draft = { text, objection, author: session.id, expires: Date.now() + DRAFT_LIFE_MS };
  return keep(shared.drafts, `${session.id} ${text}`, draft).objection;
}

async function checkOutgoing(content, ctx, sessionOf) {
  const text = content?.trim();
  if (!text || text === WITHHELD || text === UNCHECKED) return null;
  if ([...shared.openApprovals].some((mark) => text.includes(mark))) return null;
  const named = shared.idsByKey.has(ctx.sessionKey) ? sessionOf(ctx) : undefined;
  const drafts = [...shared.drafts.values()].filter(({ expires }) => expires > Date.now());
  const same = drafts.filter((draft) => draft.text === text);
  const isItsTurn = ctx.runId && ctx.runId === named?.runId;
  if (isItsTurn || same.some(({ author }) => author === named?.id)) return checkDraft(named, text);

  // A message may name no session, or the wrong one: a cron job's names the chat that it goes to.
  // So it keeps the verdict that it got as a draft.
  const candidates = same.length ? same : drafts.filter((draft) => text.includes(draft.text));
  const held = candidates.find((draft) => draft.objection);
  if (held || same.length) return held?.objection;
  // To guess a session would put this text into a stranger's run.
  const chat = `outbound:${ctx.channelId}:${ctx.accountId ?? ""}:${ctx.conversationId ?? ""}`;
  return (named ?? sessionOf({ sessionId: chat })).checkReply(text);
}

function textOf(content) {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return content == null ? "" : JSON.stringify(content);
  const readable = content.filter((block) => block?.type !== "image");
  return readable.map((block) => block?.text ?? JSON.stringify(block)).join("\n");
}

function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;
}
