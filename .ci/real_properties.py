"""Gives other people's kernels to `isleta fuzz`: `real_properties.py FOLDER ISLETA EXPORT INPUTS`.

`EXPORT` is what the folder's `realcode --export` has written. Each of its launches becomes a `; launch:` claim, and each
kernel is tried on so many inputs, of which those are the first.
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
SHARED, ISLETA, EXPORT = (Path(argument).resolve() for argument in sys.argv[1:4])
sys.path.insert(0, subprocess.run([SHARED / "realcode/setup"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip())
# It comes from the folder, so its types are not known here.
np = importlib.import_module("numpy")


def literal(value: Any) -> str:
    if value.ndim == 0 and len(value.dtype.names or ()) > 1:
        return "{" + ",".join(f"u8:{byte}" for byte in value.tobytes()) + "}"
    is_float = value.dtype.kind == "f" and (value.ndim == 0 or np.isfinite(value).all())
    size = value.itemsize if value.itemsize in (1, 2, 4, 8) else 1
    numbers = value.ravel() if is_float else np.frombuffer(value.tobytes(), f"u{size}")
    element, text = f"{'f' if is_float else 'u'}{8 * size}", ",".join(map(str, numbers.tolist()))
    return f"{element}:{text}" if value.ndim == 0 else f"{element}[{text},]" if text else f"{element}[0]"


def claim(folder: Path, launch: dict[str, Any]) -> str:
    values = [np.load(folder / f"in{index}.npy") for index in range(len(list(folder.glob("in*.npy"))))]
    shape = [f"{name}={','.join(map(str, launch[name]))}" for name in ("grid", "block")] + [f"shared={launch['shared']}"]
    return " ".join(["; launch:", *shape, *map(literal, values), "==", *("_" for value in values if value.ndim)]) + "\n"


def with_claims(text: str, claims: dict[str, str]) -> str:
    function = re.compile(r'^define [^@\n]*@"?([^"(]+)"?\(.*?^}\n', re.MULTILINE | re.DOTALL)
    return function.sub(lambda found: found[0] + claims.get(found[1], ""), text)


claims: dict[Path, dict[str, str]] = defaultdict(lambda: defaultdict(str))
for path in sorted(EXPORT.glob("*/*/*/launch.json")):
    launch = json.loads(path.read_text())
    claims[path.parents[2] / launch["module"]][launch["symbol"]] += claim(path.parent, launch)
with tempfile.TemporaryDirectory() as scratch:
    for module, own in claims.items():
        Path(scratch, f"{module.parent.name}-{module.name}").write_text(with_claims(module.read_text(), own))
    command: list[str | Path] = [ISLETA, "fuzz", "--json", "--inputs", sys.argv[4], "--out", EXPORT / "findings", scratch]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout)

functions = [function for function in report["functions"] if "`; launch:`" not in (function["skipped"] or "")]
for diagnostic in report["diagnostics"]:
    print(diagnostic["file"], diagnostic["message"])
for function in functions:
    if mismatch := function.get("mismatch"):
        print(f"{function['function']}: {mismatch['fault']}; {mismatch['replay']}")
reasons = Counter(function["skipped"].partition(" at line")[0] for function in functions if function["skipped"])
for reason, count in reasons.most_common():
    print(f"{count} skipped: {reason}")
inputs = ", ".join(f"{sum(function[kind] for function in functions)} {kind}" for kind in ("agreed", "undefined", "undecided"))
print(f"real code against its meaning: {len(functions)} kernels, {report['mismatches']} mismatches, {reasons.total()} skipped; inputs: {inputs}")
sys.exit(not report["ok"])
