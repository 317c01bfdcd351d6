"""Tries the language server in Neovim and Helix, set up as docs/editor.md says: `editors.py ISLETA`."""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

MANUAL = (Path(__file__).parent.parent / "docs/editor.md").read_text()
# The name `isbu` is misspelled, the second line is not indented, and once it is `isub` the rule is wrong.
DRAFT = "(rule flip (simplify (; 𝕏 ;) (isbu $I8 x (bnot _ y)))\n(iadd $I8 x y))\n"
FINISHED = DRAFT.replace("isbu", "isub").replace("\n(iadd", "\n      (iadd")
PATIENCE = 60

NEOVIM_SESSION = """
local function await(what, holds) assert(vim.wait(PATIENCE * 1000, holds, 20), "no " .. what) end
local function diagnostic(part)
  return vim.iter(vim.diagnostic.get(0)):find(function(found) return found.message:find(part, 1, true) end)
end
local function ask(method)
  local answers = vim.lsp.buf_request_sync(0, method, vim.lsp.util.make_position_params(0, "utf-16"), PATIENCE * 1000)
  return select(2, next(answers)).result
end

vim.cmd.edit("my.isle")
await("diagnostic", function() return diagnostic("did you mean `isub`") end)
local typo = diagnostic("did you mean")
assert(vim.api.nvim_buf_get_text(0, typo.lnum, typo.col, typo.end_lnum, typo.end_col, {})[1] == "isbu")

vim.fn.search("isbu")
local item = vim.iter(ask("textDocument/completion")):find(function(item) return item.label == "isub" end)
vim.lsp.util.apply_text_edits({ item.textEdit }, vim.api.nvim_get_current_buf(), "utf-16")
await("end of the diagnostic", function() return #vim.diagnostic.get(0) == 0 end)
assert(ask("textDocument/hover").contents.value:find("(bvsub a b)", 1, true))

vim.lsp.buf.format({ timeout_ms = PATIENCE * 1000 })
vim.cmd.write()
await("counterexample", function() return diagnostic("is wrong: with x = ") end)

vim.lsp.buf.definition()
await("definition", function() return vim.endswith(vim.api.nvim_buf_get_name(0), "rules/ir/integer.isle") end)
assert(vim.fn.expand("<cword>") == "isub" and vim.bo.readonly)
"""


def settings(language: str) -> str:
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def try_neovim(folder: Path, env: dict) -> None:
    (folder / "init.lua").write_text(settings("lua"))
    (folder / "session.lua").write_text(f"local PATIENCE = {PATIENCE}\n{NEOVIM_SESSION}")
    subprocess.run(["nvim", "--headless", "-u", "init.lua", "-l", "session.lua"], cwd=folder, env=env, check=True)


def try_helix(folder: Path, env: dict) -> None:
    """Helix has no scripts, so this types into a terminal and reads what is drawn."""
    (folder / "helix").mkdir()
    (folder / "helix/languages.toml").write_text(settings("toml"))
    terminal, tty = pty.openpty()
    fcntl.ioctl(tty, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    take_terminal = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    streams = dict(stdin=tty, stdout=tty, stderr=tty, start_new_session=True, preexec_fn=take_terminal)
    editor = subprocess.Popen(["hx", "my.isle:1:32"], cwd=folder, env=env | {"TERM": "xterm-256color"}, **streams)

    def type_until(keys: str, expected: str) -> None:
        os.write(terminal, keys.encode())
        drawn, deadline = b"", time.monotonic() + PATIENCE
        while expected.replace(" ", "").encode() not in re.sub(rb"\x1b\[[0-9;:?]*[a-zA-Z]|\s", b"", drawn):
            if not select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
                sys.exit(f"after {keys!r}, Helix does not show {expected!r}")
            drawn += os.read(terminal, 1 << 16)

    try:
        type_until("", "did you mean `isub`")
        type_until("miwcisu\x18", "isub")
        type_until("\t\r\x1b", "NOR")
        type_until("h k", "(bvsub a b)")
        type_until(":format\r", "(iadd $I8 x y))")
        type_until(":write\r/flip\r", "is wrong: with x = ")
        type_until("/isub\r;gd", "rules/ir/integer.isle")
    finally:
        editor.kill()


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve()
    editors = {name: session for name, session in (("nvim", try_neovim), ("hx", try_helix)) if shutil.which(name)}
    if not editors:
        sys.exit("neither nvim nor hx is on the path")
    for name, session in editors.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "bin").mkdir()
            (folder / "bin/isleta").symlink_to(binary)
            (folder / "my.isle").write_text(DRAFT)
            homes = {f"XDG_{kind}_HOME": temporary for kind in ("CONFIG", "CACHE", "DATA", "STATE")}
            session(folder, os.environ | homes | {"PATH": f"{folder}/bin{os.pathsep}{os.environ['PATH']}"})
            if (folder / "my.isle").read_text() != FINISHED:
                sys.exit(f"{name} saved {(folder / 'my.isle').read_text()!r}")
        print(f"{name}: diagnostics, completion, hover, formatting, a counterexample and a definition")
