"""Measures what built-in rules save on other people's kernels: `rule_gains.py FOLDER ISLETA EXPORT RULE...`.

`EXPORT` is what the folder's `realcode --export` has written. Each rule is disabled alone, and then all together. The
kernels whose PTX that changes are judged, by the machine instructions that they issue.
"""

import json
import re
import statistics
import subprocess
import sys
from pathlib import Path

SHARED, ISLETA, EXPORT = (Path(argument).resolve() for argument in sys.argv[1:4])
RULES = sys.argv[4:]
ENTRY = re.compile(r"\.entry ([^\s(]+).*?^}", re.MULTILINE | re.DOTALL)


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compiled(options: list[str]) -> dict[str, str]:
    """The PTX of each kernel, with the functions and data of its module."""
    texts: dict[str, str] = {}
    for module, own in kernels.items():
        ptx = output(ISLETA, "compile", module, "--arch", "sm_90", *options)
        rest = ENTRY.sub("", ptx)
        texts |= {own[found[1]]: rest + found[0] for found in ENTRY.finditer(ptx) if found[1] in own}
    return texts


def issued(options: list[str], names: list[str]) -> dict[str, int]:
    command = " ".join([str(ISLETA), "compile {ll} --arch sm_90 -o {ptx}", *options])
    rows = map(str.split, output(SHARED / "realcode/realcode", "-v", "--compile", command, *names).splitlines())
    return {row[0]: int(row[1]) for row in rows if row and "/" in row[0]}


kernels: dict[Path, dict[str, str]] = {}
for path in sorted(EXPORT.glob("*/*/*/launch.json")):
    launch = json.loads(path.read_text())
    kernels.setdefault(path.parents[2] / launch["module"], {})[launch["symbol"]] = "/".join(path.parts[-4:-2])
usual_ptx, usual = compiled([]), issued([], [])
for name, rules in [*((rule, [rule]) for rule in RULES), ("all of them", RULES)]:
    options = [f"--disable={rule}" for rule in rules]
    changed = [kernel for kernel, ptx in compiled(options).items() if ptx != usual_ptx[kernel]]
    without = issued(options, changed) if changed else {}
    ratios = [usual[kernel] / without[kernel] for kernel in changed] or [1.0]
    better, worse = sum(ratio < 1 for ratio in ratios), sum(ratio > 1 for ratio in ratios)
    print(
        f"{name}: {len(changed)} kernels changed, {better} better, {worse} worse; "
        f"mean {statistics.geometric_mean(ratios):.4f}, from {min(ratios):.3f} to {max(ratios):.3f}",
        flush=True,
    )
