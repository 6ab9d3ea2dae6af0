import { execFile, spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const PROGRAM = COMMAND[0].replace(/^~/, () => homedir());
const PATIENCE_MS = 60_000;
// A plugin sets auto-arm no deadline, so it need never wake the session just to renew itself.
const NO_DEADLINE = ["--timeout", "315360000"];

// Runs `fmlock hook NAME`. It never rejects: a program that is missing or hangs is a failure like any other.
function runHook(name, payload, signal) {
  if (WITHOUT_LAUNCHER && !existsSync(PROGRAM)) return Promise.resolve({ notice: WITHOUT_LAUNCHER[name] });
  const watching = name === "auto-arm";
  return new Promise((resolve) => {
    const streams = { stdout: "", stderr: "" };
    const fail = (error) => resolve({ status: 1, stdout: "", stderr: error.message });
    try {
      const child = spawn(PROGRAM, [...COMMAND.slice(1), name, ...(watching ? NO_DEADLINE : [])], {
        detached: process.platform !== "win32", // out of reach of the terminal's Ctrl-C
      });
      child.on("error", fail).on("close", (status) => resolve({ status, ...streams }));
      // Not spawn's own `signal` option. Until Node has reported a failed start, killing that child signals an
      // arbitrary pid, or with 0 the agent's whole process group.
      if (!child.pid) return;
      const limit = signal ?? AbortSignal.timeout(PATIENCE_MS);
      const giveUp = () => {
        child.kill();
        fail(limit.reason);
      };
      limit.addEventListener("abort", giveUp);
      child.on("close", () => limit.removeEventListener("abort", giveUp));
      for (const key in streams) child[key].setEncoding("utf8").on("data", (text) => (streams[key] += text));
      child.stdin.on("error", () => {}).end(JSON.stringify(payload));
    } catch (error) {
      fail(error);
    }
  }).then(({ status, stdout, stderr }) => {
    try {
      if (status === 2 && stderr.trim()) return { objection: stderr.trim() };
      if (status !== 0) throw new Error(stderr.trim().split("\n").at(-1) || `it ended with status ${status}`);
      const { hookSpecificOutput: specific = {}, systemMessage: notice } = JSON.parse(stdout || "{}");
      return { notice, context: specific.additionalContext, objection: specific.permissionDecisionReason };
    } catch (error) {
      const notice = `fmlock: the ${name} hook could not run: ${error.message}. \`fmlock init\` repairs it.`;
      return signal?.aborted ? {} : { notice, failed: true };
    }
  });
}

// What `fmlock env` gives a command in this folder, where null unsets a variable. It never rejects.
async function worktreeVariables(cwd) {
  try {
    let top = cwd;
    while (!existsSync(join(top, ".git")) && dirname(top) !== top) top = dirname(top);
    if (!statSync(join(top, ".git")).isFile()) return {}; // no worktree, so spare it a process
    const words = [...COMMAND.slice(1, COMMAND.lastIndexOf("hook")), "env", "--json"];
    const run = (done) => execFile(PROGRAM, words, { cwd, timeout: PATIENCE_MS }, (_, stdout) => done(stdout));
    return JSON.parse(await new Promise(run));
  } catch {
    return {};
  }
}

// One session of the agent. `host` has `say`, which starts a turn, and `notify`, which tells the user.
class Conversation {
  #facts;
  #host;
  #unsaid = [];
  #queue = Promise.resolve();
  #turn = 0;
  #ended = false;
  #watchers = new Set();
  busy = false;

  constructor(facts, host) {
    this.#facts = facts;
    this.#host = host;
  }

  // For shell commands. With the pid in it, an agent nested in this one does not take the id for its own.
  get variables() {
    return { [SESSION_VARIABLE]: `${process.pid}:${this.#facts.session_id}` };
  }

  get active() {
    return this.busy || this.#watchers.size > 0;
  }

  async #run(name, payload, signal) {
    const reply = await runHook(name, { ...this.#facts, ...payload }, signal);
    if (reply.context) this.#unsaid.push(reply.context);
    if (reply.notice) this.#tell("notify", reply.notice);
    return reply;
  }

  // In order, so that the end of one turn cannot give up a home that the next turn has just been promised.
  #inOrder(name, payload) {
    return (this.#queue = this.#queue.then(() => this.#run(name, payload)));
  }

  async #tell(how, text) {
    try {
      await this.#host[how](text);
    } catch (error) {
      // A wake that is lost here stays queued in fmlock, and comes with the next prompt.
      if (how === "say") this.#tell("notify", `fmlock: could not wake this session: ${error.message}`);
    }
  }

  // What the hooks have had to say to the model since this was last asked.
  takeContext() {
    return this.#unsaid.splice(0).join("\n\n");
  }

  start(source) {
    return this.#inOrder("session-start", { source });
  }

  async prompt(prompt) {
    this.busy = true;
    this.#turn += 1;
    await this.#inOrder("prompt", { prompt });
    return this.takeContext();
  }

  // A sub-agent can outlast the turn, and the session counts as working until it has ended.
  subagent(hook, agent_id) {
    return this.#inOrder(hook, { agent_id });
  }

  // The reason to deny the call, if there is one. A hook that cannot run denies.
  async objectionTo(tool_name, tool_input, agent_id) {
    if (!(TOOLS.includes(tool_name) || (HAS_MCP && tool_name.includes("_")))) return undefined;
    await this.#queue;
    const reply = await this.#run("pre-tool", { tool_name, tool_input, agent_id });
    return reply.failed ? reply.notice : reply.objection;
  }

  async watch(payload) {
    if (this.#ended) return {};
    const watcher = new AbortController();
    this.#watchers.add(watcher);
    const reply = await this.#run("auto-arm", payload, watcher.signal);
    this.#watchers.delete(watcher);
    if (reply.objection) this.#tell("say", reply.objection);
    return reply;
  }

  async turnEnded(cut_short) {
    const turn = ++this.#turn;
    const guard = async () => {
      const { objection } = await this.#inOrder("turn-end", { cut_short });
      if (objection && turn === this.#turn) this.#tell("say", objection);
      return objection;
    };
    this.busy = false;
    let watching = true;
    const watched = this.watch({ cut_short }).finally(() => (watching = false));
    if ((await guard()) || !watching) return;
    // Work can end without a wake, as when it is cancelled. A server's session must then still let the home go.
    if (!(await watched).objection && turn === this.#turn) await guard();
  }

  end(reason) {
    this.#ended = true;
    this.#turn += 1;
    for (const watcher of this.#watchers) watcher.abort();
    return this.#inOrder("session-end", { reason });
  }
}
