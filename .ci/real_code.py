"""Runs other people's kernels on the simulator: `real_code.py FOLDER ISLETA EXPORT`.

`EXPORT` is what the folder's `realcode --export` has written. Each launch must trap if it is meant to, and otherwise give the
expected buffers, within the tolerances of that judge.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
SHARED, ISLETA, EXPORT = (Path(argument).resolve() for argument in sys.argv[1:4])
SITE = subprocess.run([SHARED / "realcode/setup"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
sys.path[:0] = [SITE, str(SHARED / "realcode"), str(SHARED / "yardstick")]

# These come from the folder, so their types are not known here.
np = importlib.import_module("numpy")
compare = importlib.import_module("judge.compare")


# These kernels have races, or load what nothing has written, and nvcc's PTX of them does too.
HAZARDS = ("races with", "nothing has written")
HAZARDOUS = {"merge_sort", "unique_runs", *(f"mul_mat_q{kind}" for kind in ["2_K", "3_K", "4_0", "4_1", "4_K", "5_0", "5_1", "5_K", "6_K", "8_0"])}


def argument(value: Any, path: Path) -> str:
    """Records are passed as their bytes."""
    if value.ndim == 0 and len(value.dtype.names or ()) > 1:
        return "{" + ",".join(f"u8:{byte}" for byte in value.tobytes()) + "}"
    np.save(path, np.frombuffer(value.tobytes(), np.uint8) if value.ndim else value.view(f"u{value.itemsize}") if value.dtype.names else value)
    return str(path)


def fault(folder: Path, modules: dict[Path, Path], *more: str) -> str | None:
    launch = json.loads((folder / "launch.json").read_text())
    values = [np.load(folder / f"in{index}.npy") for index in range(len(list(folder.glob("in*.npy"))))]
    grid, block = (",".join(map(str, launch[extents])) for extents in ("grid", "block"))
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [argument(value, Path(scratch, f"in{index}.npy")) for index, value in enumerate(values)]
        ptx = modules[folder.parent.parent / launch["module"]]
        options = ["--kernel", launch["symbol"], "--grid", grid, "--block", block, "--shared", str(launch["shared"])]
        done = subprocess.run([ISLETA, "run", ptx, *options, *more, "--out", scratch, *inputs], capture_output=True, text=True, check=False)
        if not more and folder.parent.name in HAZARDOUS and any(hazard in done.stderr for hazard in HAZARDS):
            print(f"{folder.relative_to(EXPORT)} has a hazard, and runs unchecked")
            return fault(folder, modules, "--unchecked")
        has_trapped = "error: trap" in done.stderr or "error: the assertion" in done.stderr
        if launch["traps"] or done.returncode:
            return None if launch["traps"] and has_trapped else done.stderr.partition("\n")[0] or "it does not trap"
        for index, value in enumerate(values):
            if value.ndim == 0:
                continue
            own = np.frombuffer(np.load(Path(scratch, f"out{index}.npy")).tobytes(), value.dtype)
            pairs = zip(compare.columns(own), compare.columns(np.load(folder / f"out{index}.npy")), strict=True)
            if any(compare.wrong(a, b, launch["library_epsilon"]).any() for a, b in pairs):
                return f"argument {index} differs"
    return None


with tempfile.TemporaryDirectory() as compiled, ThreadPoolExecutor(2) as pool:
    modules = {source: Path(compiled, f"{index}.ptx") for index, source in enumerate(EXPORT.glob("*/*.ll"))}
    list(pool.map(lambda source: subprocess.run([ISLETA, "compile", source, "-o", modules[source]], check=True), modules))
    launches = sorted(path.parent for path in EXPORT.glob("*/*/*/launch.json"))
    faults = [f"{folder.relative_to(EXPORT)}: {found}" for folder, found in zip(launches, pool.map(lambda folder: fault(folder, modules), launches), strict=True) if found]
print(*faults, f"real code on the simulator: {len(launches) - len(faults)} of {len(launches)} launches are right", sep="\n")
sys.exit(bool(faults) or not launches)
