"""Checks that no input of a folder of known faults shows its fault: `faults.py FOLDER ISLETA`.

The folder is `faults` among the outside suites. Its README says what must hold of each file.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Word = str | Path


@dataclass(frozen=True)
class Outcome:
    status: int
    text: str


def run(*command: Word, path: str | None = None, cache: Path | None = None) -> Outcome:
    changes = {"PATH": path, "XDG_CACHE_HOME": cache}
    environment = os.environ | {name: str(value) for name, value in changes.items() if value}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300, check=False)
    return Outcome(done.returncode, done.stdout + done.stderr)


def expect(outcome: Outcome, status: int, *patterns: str, never: str | None = None) -> None:
    missing = [pattern for pattern in patterns if not re.search(pattern, outcome.text, re.MULTILINE)]
    if outcome.status != status or missing or (never and re.search(never, outcome.text, re.MULTILINE)):
        sys.exit(f"expected status {status} with {patterns} and without {never}, but got {outcome.status}:\n{outcome.text}")


@dataclass(frozen=True)
class Faults:
    folder: Path
    isleta: Path
    scratch: Path

    def files(self, pattern: str) -> list[Path]:
        found = sorted(self.folder.glob(pattern))
        if not found:
            sys.exit(f"there is no {pattern} in {self.folder}")
        return found

    def launch(self, file: Path, threads: int, *arguments: str) -> Outcome:
        return run(self.isleta, "run", file, "--grid", "1", "--block", str(threads), *arguments)

    def compile(self, file: Path) -> Path:
        ptx = self.scratch / f"{file.stem}.ptx"
        expect(run(self.isleta, "compile", file, "-o", ptx), 0)
        return ptx

    def check_rules(self) -> None:
        for rules in self.files("wrong-rules/*.isle"):
            expect(run(self.isleta, "verify", rules), 1, r"^(wrong|unknown) ")
            for test in (rules.with_suffix(suffix) for suffix in (".clif", ".ir")):
                if test.exists():
                    self.check_test_of(rules, test)
        for rules in self.files("harmful-rules/*.isle"):
            if run(self.isleta, "verify", rules).status != 1:
                expect(run(self.isleta, "test", rules.with_suffix(".clif"), "--rules", rules), 0, " 0 failed, 0 skipped")
        for rules in self.files("right-rules/*.isle"):
            expect(run(self.isleta, "verify", rules), 0, r"^(proved|tested) ", never=r"^(wrong|vacuous|unknown) ")

    def check_test_of(self, rules: Path, test: Path) -> None:
        # A test that uses an operation of the wrong file cannot be read without it.
        if not any(name in test.read_text() for name in re.findall(r"(?m)^\(op (\S+)", rules.read_text())):
            expect(run(self.isleta, "test", test), 0, r"^[1-9]\d* passed, 0 failed")
        expect(run(self.isleta, "test", test, "--rules", rules), 1, r" [1-9]\d* failed")
        found = run(self.isleta, "fuzz", test, "--rules", rules, "--out", self.scratch)
        expect(found, 1, rf"^    wrong \S+ \({re.escape(str(rules))}:", " 1 mismatches", never="suspect|wrong add_by_parts")

    def check_programs(self) -> None:
        expect(run(self.isleta, "test", *self.files("programs/*")), 0, " 0 failed, 0 skipped")

    def check_each(self, kind: str, checks: dict[str, Callable[[Path], None]]) -> None:
        files = self.files(f"{kind}/*")
        for file in files:
            if file.stem in checks:
                checks.pop(file.stem)(file)
            else:
                print(f"{kind}/{file.name} has no check")
        if checks:
            sys.exit(f"{kind} lacks {sorted(checks)}")

    def check_hardware(self) -> None:
        def reloads(file: Path) -> None:
            expect(Outcome(0, self.compile(file).read_text()), 0, r"(?s)ld\.acquire.*ld\.global\.b32", never=r"\.nc")

        def keeps_loop(file: Path) -> None:
            expect(self.launch(file, 1, "--max-steps", "100000", "i32[1]", "3"), 1, "run-away loop")
            expect(Outcome(0, self.compile(file).read_text()), 0, "fence|membar")

        def assembles(file: Path) -> None:
            expect(run("ptxas", "-c", "-arch=sm_90", self.compile(file), "-o", self.scratch / "out.o"), 0)

        self.check_each(
            "hardware",
            {
                "trap_then_barriers": lambda file: expect(self.launch(file, 64, "i32[1]", "0"), 1, "int_divz"),
                "shared_alignment": lambda file: expect(run(self.isleta, "compile", file), 1, "1,?024"),
                "param_align_4096": lambda file: expect(self.launch(file, 1, "i64[2]:7", "i64[1]", "4095"), 0, r"i64\[2\]: 0, 0$"),
                "acquire_then_load": reloads,
                "endless_loop": keeps_loop,
                "borrow_read_by_addc": lambda file: expect(self.launch(file, 1, "u32[1]:7", "1", "2"), 0, r"u32\[1\]: 0$"),
                "large_result": assembles,
                "global_race": lambda file: expect(self.launch(file, 4, "i32[1]"), 1, "race"),
            },
        )

    def check_messages(self) -> None:
        def says(command: str, status: int, *patterns: str, never: str | None = None) -> Callable[[Path], None]:
            return lambda file: expect(run(self.isleta, command, file), status, *patterns, never=never)

        def calls_named_function(file: Path) -> None:
            checks = json.loads(run(self.isleta, "test", "--json", file).text)["checks"]
            statuses = [check["status"] for check in sorted(checks, key=lambda check: check["line"])]
            expect(Outcome(0, " ".join(statuses)), 0, "^passed failed failed$")

        def forgets_stall(file: Path) -> None:
            stalling, cache = self.scratch / "stalling", self.scratch / "cache"
            stalling.mkdir()
            (stalling / "z3").write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec "{shutil.which("z3")}" "$1"\nexec sleep 60\n')
            (stalling / "z3").chmod(0o755)
            command: list[Word] = [self.isleta, "verify", "--timeout", "1", file]
            expect(run(*command, path=f"{stalling}{os.pathsep}{os.environ['PATH']}", cache=cache), 0, "^tested ")
            expect(run(*command, cache=cache), 1, "^wrong ")

        def loses_bytes(file: Path) -> None:
            says("verify", 1, "^wrong too_small")(file)
            expect(run(self.isleta, "fuzz", "--programs", "2", "--out", self.scratch, "--rules", file), 1, "too_small")

        names_types = says("verify", 0, r"^proved |^tested .*proved for")
        self.check_each(
            "messages",
            {
                "claim_names_other_function": calls_named_function,
                "tested_magic_constant": forgets_stall,
                "libm_exp": says("compile", 0, "warning.*`%exp`", "gpu_exp"),
                "address_of_32_bits": says("compile", 1, "i64", never=r"\bmem\b"),
                "dse_passes_check_fails_compile": says("check", 1, "is_dead"),
                "convention_loses_bytes": loses_bytes,
                "false_growing_lint": says("check", 0, " 0 warnings"),
                "false_overlap_narrow_vs_i128": says("check", 0, never="overlap"),
                "timeout_names_i8": names_types,
                "float_sign_fold_unproved": names_types,
                "fence_counterexample_wording": says("verify", 1, "^wrong past_barrier.* address ", never="no trap|^proved"),
            },
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        faults = Faults(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(temporary))
        for check in (faults.check_rules, faults.check_programs, faults.check_hardware, faults.check_messages):
            check()
    print("faults: every input behaves as it must")
