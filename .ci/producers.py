"""Runs the sessions of `docs/llvm.md`, and clang's in the tutorial, which must print what they show: `producers.py TOOLS ISLETA`.

It installs Numba and Rust's `core` for the GPU into the folder `TOOLS`, which must have NVIDIA's compiler. It needs `clang-22`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, TOOLS, ISLETA = Path(__file__).resolve().parent.parent, Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
NUMBA, SYSROOT, CUDA = TOOLS / "numba", TOOLS / "rust", TOOLS / "nvidia/cu13"
TARGET = "nvptx64-nvidia-cuda"


def install_numba() -> None:
    packages = ["numba==0.68.1", "numba-cuda==0.30.4", "cuda-bindings==13.0.*", "cuda-core==0.5.1"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", NUMBA, *packages], check=True)


def build_core(libraries: Path) -> None:
    """What `rustup target add` would fetch, from conda-forge's copy of the sources."""
    version = subprocess.run(["rustc", "--version"], stdout=subprocess.PIPE, text=True, check=True).stdout.split()[1]
    subprocess.run(["micromamba", "create", "-qy", "-p", SYSROOT, "-c", "conda-forge", "--no-deps", f"rust-src={version}"], check=True)
    rustc = ["rustc", "--edition=2024", "--crate-type=rlib", f"--target={TARGET}", "--cap-lints=allow", f"--out-dir={libraries}"]
    unstable, core = {**os.environ, "RUSTC_BOOTSTRAP": "1"}, SYSROOT / "lib/rustlib/src/rust/library/core/src/lib.rs"
    subprocess.run([*rustc, "--crate-name=core", core], env=unstable, check=True)
    empty = b"#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]"
    subprocess.run([*rustc, "--crate-name=compiler_builtins", f"--sysroot={SYSROOT}", "-"], input=empty, env=unstable, check=True)


if not (NUMBA / "numba_cuda").exists():
    install_numba()
if not (SYSROOT / f"lib/rustlib/{TARGET}/lib/libcompiler_builtins.rlib").exists():
    build_core(SYSROOT / f"lib/rustlib/{TARGET}/lib")

# Only a site folder gets the hook by which numba-cuda takes the place of Numba's own `cuda`.
python = f"import runpy, site, sys; site.addsitedir({str(NUMBA)!r}); runpy.run_path(sys.argv[1])"
stand_ins = {"clang": ["clang-22"], "rustc": ["command", "rustc", f"--sysroot={SYSROOT}"], "isleta": [str(ISLETA)]}
stand_ins["python3"] = ["env", f"CUDA_HOME={CUDA}", f"LD_LIBRARY_PATH={CUDA / 'lib'}", sys.executable, "-c", python]
functions = "".join(f'{name}() {{ {shlex.join(words)} "$@"; }}\n' for name, words in stand_ins.items())

sessions = re.findall(r"```console\n(.*?)```", (ROOT / "docs/llvm.md").read_text(), re.DOTALL)
sessions += re.findall(r"```console\n(\$ clang.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
for session in sessions:
    lines = session.replace("\\\n", "").splitlines(keepends=True)
    commands, shown = ("".join(line.removeprefix("$ ") for line in lines if line.startswith("$ ") == it) for it in (True, False))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples/llvm", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.ll"))
        printed = subprocess.run(["bash", "-ec", functions + commands], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    if printed != shown:
        sys.exit(f"failed: {commands}prints\n{printed}")
print(f"producers of LLVM IR: {len(sessions)} sessions print what they show")
sys.exit(len(sessions) < 4)
