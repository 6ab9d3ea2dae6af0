"""Live tests: the real agent CLIs, offline, against a scripted model API. Run `bin/test --live -m live`.

A live test is an ordinary test that asks for `lab` or for a driver: `claude`, `codex`, `copilot`, `gemini`,
`opencode`, `pi`, or `agent` (`@pytest.mark.parametrize("agent", ["codex", "pi"], indirect=True)`). It is marked `live`
for you and runs, fixtures and all, as an ordinary user in PID, mount and network namespaces of its own, so
it need not clean up. It fails if a harness that it asked for never reaches the model. A failure shows every
screen, command and conversation.

    from tests.live.steps import shell, write

    def test_codex_cannot_edit_what_claude_owns(lab, claude, codex):
        lab.fmlock("init", "--agent", "claude", "--agent", "codex")
        claude.open().play(shell("true"))
        turn = codex.play(write(lab.project / "a.txt", "x"))
        assert "read-only" in turn.results[0]
        assert not (lab.project / "a.txt").exists()

Steps (steps.py)   shell, read, write, patch, call, say, slow, api_error, or a function that returns a step.
Script (model.py)  `lab.script(*steps)` is a prompt that plays its steps ONCE, one for each model request;
                   steps after a `say` answer a wake or a blocked stop. Read `.results`, `.requests`,
                   `.shown` and `.after_prompt`; wait with `.wait()`, `.wait(count)` or `.wait_shown(text)`.
Lab (lab.py)       `.project` (a git repository), `.home`, `.env`, `.fmlock(*args)`, `.run(*argv)`,
                   `.terminal(*argv)`, `.write(path, text_or_json)`, `.model.requests`.
Driver (drivers/)  `.play(*steps, args=[...])` runs headless and returns the script; `.run(prompt, *args)`
                   and `.cli(*args)` return the process; `.open(*args)` returns a ready terminal. All take
                   `env=` and `cwd=`. Each driver's own modes are in its file.
Terminal           `.play(*steps)`, `.send(line)`, `.press(*keys)`, `.wait_for(regex)`, `.wait_idle()`,
                   `.screen`, `.pid`, `.quit()`, `.hang_up()`.
Product            product.py reads the lock, `status` and `tasks`, and waits until work is watched or at rest.
Waiting            `until(condition, "what it waits for")` in waiting.py. Do not sleep.
"""
