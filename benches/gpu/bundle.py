"""Prepares all that only a GPU can show: `bundle.py SHARED OUT`. On a machine with only a driver, `OUT/run` then does it.

It needs no GPU. It needs nvcc and ptxas on the path, and the folder of outside suites.
"""

import importlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
HERE = Path(__file__).resolve().parent
ROOT, SHARED, OUT = HERE.parents[1], Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
SITE = subprocess.run([SHARED / "realcode/setup"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
sys.path[:0] = [SITE, str(SHARED / "realcode"), str(SHARED / "yardstick")]

# These come from the folder, so their types are not known here.
suites, ir, machine, selection = map(importlib.import_module, ["suites", "judge.ir", "judge.machine", "judge.selection"])
TIMED = dict(line.split(" ", 1) for line in (HERE / "launches.txt").read_text().splitlines() if not line.startswith("#"))
ENTRY_OR_BRACE = re.compile(r"\.visible \.entry (\w+)|[{}]")


def built(*command: str) -> Path:
    """The program that a command of cargo builds, which its last word names."""
    done = subprocess.run(["cargo", *command, "--locked", "--message-format=json"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    wanted = command[-1]
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    return next(Path(it["executable"]) for it in messages if it.get("executable") and it["target"]["name"] == wanted)


def without_other_kernels(ptx: str, name: str) -> str:
    kept, start, depth, is_other = [], 0, 0, False
    for found in ENTRY_OR_BRACE.finditer(ptx):
        depth += (found[0] == "{") - (found[0] == "}")
        if found[1] and found[1] != name:
            kept.append(ptx[start : found.start()])
            is_other = True
        elif is_other and depth == 0:
            start, is_other = found.end(), False
    return "".join(kept) + ptx[start:]


def stage(folder: Path, module: Any, name: str, launches: str, isleta: Path) -> None:
    """Writes a kernel's launches, and both sides' PTX of it alone. The driver must contract no halves on either."""
    source = ir.only(module.ir(), [name])
    own = subprocess.run([isleta, "compile", source, "--arch=sm_90"], stdout=subprocess.PIPE, text=True, check=True).stdout
    theirs = without_other_kernels(module.reference().read_text(), name)
    is_inexact = ir.library_epsilon(ir.references(source.read_text()), name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.cu").write_text(launches + ("// inexact\n" if is_inexact else ""))
    for side, text in (("own", own), ("nvcc", theirs)):
        (folder / f"{name}.{side}.ptx").write_bytes(machine.HALF_ARITHMETIC.sub(rb"\1.rn", text.encode()))
        subprocess.run(["ptxas", "-O0", "-arch=sm_90", "-o", "/dev/null", folder / f"{name}.{side}.ptx"], check=True)


def stage_all(root: Path, isleta: Path) -> None:
    for suite in ("ordinary", "tensor"):
        folder = SHARED / "yardstick" / suite
        for module in suites.folder.modules(suite, folder):
            lines = re.findall(r"(?m)^// (?:check|time): .*\n", (folder / f"{module.name}.cu").read_text())
            timed = TIMED.get(f"{suite}/{module.name}")
            stage(root / suite, module, module.name, "".join(lines) + (f"// time: {timed}\n" if timed else ""), isleta)
        shutil.copyfile(folder / "expected.json", root / suite / "expected.json")
    names = [key.removeprefix("candle/") for key in TIMED if key.startswith("candle/")]
    for module in suites.SUITES["candle"]():
        job = selection.choose(module, names, False)
        for name in job.symbols if job else []:
            stage(root / "candle", module, name, f"// time: {TIMED[f'candle/{name}']}\n", isleta)


programs = {
    "isleta": built("build", "--release", "--bin", "isleta"),
    "suite": built("test", "--no-run", "--test", "suite"),
}
with tempfile.TemporaryDirectory() as scratch:
    staged = Path(scratch, "llvm")
    stage_all(staged, programs["isleta"])
    sets = ["benches/yardstick", "benches/kernels", *map(str, sorted(staged.iterdir()))]
    subprocess.run(["cargo", "bench", "--locked", "--bench", "gpu", "--", "--prepare", OUT, *sets], cwd=ROOT, check=True)
for name, program in programs.items():
    shutil.copy(program, OUT / name)
subprocess.run(["strip", *(OUT / name for name in [*programs, "gpu"])], check=True)
for cases in ("tests/cases", "tests/newer_cases", "rules", "examples"):
    shutil.copytree(ROOT / cases, OUT / cases, dirs_exist_ok=True)
shutil.copy(HERE / "run", OUT / "run")
commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
(OUT / "commit").write_text(commit)
