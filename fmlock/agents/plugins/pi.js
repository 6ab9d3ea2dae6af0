export default function (pi) {
  let conversation;
  let variablesSet;

  pi.on("session_start", ({ reason }, ctx) => {
    const say = async (text) => {
      // Sent into a running turn, it would pass no prompt hook, and fmlock could not tell that it had arrived.
      while (!ctx.isIdle() || conversation.busy) await new Promise((resolve) => setTimeout(resolve, 100));
      pi.sendUserMessage(text, { deliverAs: "followUp" });
    };
    const notify = (text) => (ctx.hasUI ? ctx.ui.notify(text, "warning") : console.error(text));
    const session_id = ctx.sessionManager.getSessionId();
    const facts = { session_id, cwd: ctx.cwd, interactive: ctx.hasUI, script: process.argv[1] };
    conversation = new Conversation(facts, { say, notify });
    Object.assign(process.env, conversation.variables);
    variablesSet = worktreeVariables(ctx.cwd).then((variables) => {
      for (const [name, value] of Object.entries(variables)) {
        if (value === null) delete process.env[name];
        else process.env[name] = value;
      }
    });
    // Not awaited: pi drops a prompt that is entered meanwhile. The other hooks wait for it instead.
    const started = conversation.start({ new: "clear", reload: "resume" }[reason] ?? reason);
    // The watcher of the session that this one replaces has ended with it.
    if (reason !== "startup") started.then(() => conversation.watch({ cut_short: true }));
  });

  pi.on("session_compact", async () => void (await conversation.start("compact")));

  pi.on("before_agent_start", async ({ prompt }) => {
    const content = await conversation.prompt(prompt);
    return content ? { message: { customType: "fmlock", content, display: false } } : undefined;
  });

  pi.on("tool_call", async ({ toolName, input }) => {
    await variablesSet;
    const reason = await conversation.objectionTo(toolName, input);
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("tool_result", ({ content }) => {
    const text = conversation.takeContext();
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  });

  pi.on("agent_end", ({ messages }) => {
    const last = messages.findLast((message) => message.role === "assistant");
    conversation.turnEnded(["error", "aborted"].includes(last?.stopReason));
  });

  pi.on("session_shutdown", async ({ reason }) => void (await conversation?.end(reason === "quit" ? "exit" : "clear")));
}
