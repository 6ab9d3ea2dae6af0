export const Fmlock = async ({ client, directory }) => {
  const conversations = new Map();
  const roots = new Map();
  const failed = new Set();
  const speakers = new Map(); // the agent and model of each session's latest prompt, which a wake must not change
  let latest;

  // A sub-agent has a session of its own, and acts for the one that started it.
  async function rootOf(id) {
    if (!roots.has(id)) {
      const { data } = await client.session.get({ path: { id } });
      if (!data) return id;
      roots.set(id, data.parentID ? await rootOf(data.parentID) : id);
    }
    return roots.get(id);
  }

  // Begun on first use, since OpenCode announces only new sessions and not resumed ones.
  function conversationOf(id) {
    if (!conversations.has(id)) {
      const say = (text) => {
        const body = { ...speakers.get(id), parts: [{ type: "text", text }] };
        return client.session.promptAsync({ path: { id }, body, throwOnError: true });
      };
      const notify = (message) => client.tui.showToast({ body: { message, variant: "warning" } });
      conversations.set(id, new Conversation({ session_id: id, cwd: directory }, { say, notify }));
      conversations.get(id).start(conversations.size === 1 ? "startup" : "clear");
    }
    return conversations.get(id);
  }

  return {
    "chat.message": async ({ sessionID, agent, model, variant }, { parts }) => {
      const root = await rootOf(sessionID);
      if (root !== sessionID) return void (await conversations.get(root)?.subagent("prompt", sessionID));
      speakers.set(sessionID, { agent, model, variant });
      failed.delete(sessionID);
      // Going back to an earlier conversation: MCP servers must learn which one the process is running now.
      if (conversations.get(sessionID) !== latest) conversations.get(sessionID)?.start("resume");
      latest = conversationOf(sessionID);
      const texts = parts.filter((part) => part.type === "text");
      const text = await latest.prompt(texts.map((part) => part.text).join("\n"));
      if (!text || !parts.length) return;
      const { id, messageID } = parts.at(-1);
      parts.push({ id: `${id}f`, sessionID, messageID, type: "text", text, synthetic: true });
    },
    "shell.env": async ({ sessionID, cwd }, { env }) => {
      for (const [name, value] of Object.entries(await worktreeVariables(cwd))) env[name] = value ?? undefined;
      if (sessionID) Object.assign(env, conversations.get(await rootOf(sessionID))?.variables);
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const root = await rootOf(sessionID);
      const objection = await conversationOf(root).objectionTo(tool, args, root === sessionID ? undefined : sessionID);
      if (objection) throw new Error(objection);
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      const text = typeof result?.output === "string" && conversations.get(sessionID)?.takeContext();
      if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID ?? properties?.info?.id;
      const conversation = conversations.get(roots.get(id) ?? id);
      if (!conversation) return;
      if (!conversations.has(id)) {
        if (type === "session.idle") conversation.subagent("turn-end", id);
        // A sub-agent in the background may have taken the home after its parent's turn ended.
        if (type === "session.idle" && !conversation.busy) conversation.turnEnded(true);
      } else if (type === "session.status" && properties.status?.type !== "idle") {
        conversation.busy = true;
      } else if (type === "session.error") {
        failed.add(id);
      } else if (type === "session.idle" && conversation.busy) {
        conversation.turnEnded(failed.has(id));
      } else if (type === "session.compacted") {
        failed.delete(id);
        conversation.start("compact");
      } else if (type === "session.deleted") {
        conversations.delete(id);
        await conversation.end("deleted");
      }
    },
    dispose: async () => {
      const possibleOwners = [...conversations.values()].filter((each) => each === latest || each.active);
      await Promise.all(possibleOwners.map((each) => each.end("exit")));
    },
  };
};
