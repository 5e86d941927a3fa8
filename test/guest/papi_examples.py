#!/usr/bin/env python3
"""Builds PAPI's own tests from Debian's papi-examples, and runs them without and with papifast.

They run in the arm64 guest; the Fortran ones need the package gfortran-aarch64-linux-gnu there.
Exit status: 0 if all that pass on stock PAPI pass with papifast, 1 if not, 77 if none can run.
"""

import argparse
import os
import select
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EXAMPLES = Path("/usr/share/doc/papi-examples/examples")
GUEST = Path(__file__).resolve().parents[1] / "rigs/guest/guest.py"
SKIPPED = 77
SUITES = ("ctests", "validation_tests", "components/perf_event/tests", "ftests")
# What PAPI's makefiles add for single tests.
DEFINES = {
    "ctests/child_overflow": "-DPCHILD",
    "ctests/exec_overflow": "-DPEXEC",
    "ctests/mendes-alt": "-DMULTIPLEX",
    "ctests/sdsc-mpx": "-DMPX",
    "ctests/sdsc4-mpx": "-DMPX",
    "ctests/system_child_overflow": "-DSYSTEM",
    "ctests/system_overflow": "-DSYSTEM2",
}
# Prints "TEST SIDE VERDICT [fast]" for each run, and the output of a failure with papifast.
RUNNER = """
check() {
    LD_PRELOAD=$3 PAPIFAST_VERBOSE=1 "./$1" TESTS_QUIET >log 2>&1
    status=$?
    if [ $status != 0 ] || grep -q FAILED log; then verdict=failed
    elif grep -q SKIPPED log; then verdict=skipped
    else verdict=passed; fi
    [ $2 = papifast ] && [ $verdict != passed ] && tail -n 12 log | sed 's/^/# /'
    echo "$1 $2 $verdict $(grep -q -e 'tier user' -e 'tier syscall' log && echo fast)"
    [ $verdict = passed ]
}
for test; do check "$test" stock "$STOCK" && check "$test" papifast "$PRELOAD $STOCK"; done
"""


def find_sources() -> tuple[dict[str, Path], list[Path]]:
    """The tests by name, and the files that they share."""
    excluded = (EXAMPLES / "run_tests_exclude.txt").read_text().split()
    tests, shared = {}, sorted(EXAMPLES.glob("testlib/*.[cF]"))
    for suite in SUITES:
        for source in sorted((EXAMPLES / suite).glob("*.[cF]")):
            name = f"{suite}/{source.stem}"
            if source.suffix == ".c" and b"main(" not in source.read_bytes().replace(b" ", b""):
                shared.append(source)
            elif name not in excluded and source.stem != "filter_helgrind":
                tests[name] = source
    return tests, shared


def build(tests: dict[str, Path], shared: list[Path], compiler: list[str], out: Path) -> list[str]:
    """Returns the tests that built. Some are for other machines, or need MPI."""

    def compile_source(source: Path, output: Path, *flags: str) -> bool:
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [*compiler, "-O1", "-w", "-fopenmp", "-o", str(output), str(source), *flags]
        command += [f"-I{EXAMPLES / directory}" for directory in ("testlib", "validation_tests")]
        if source.suffix == ".F":
            command += ["-Dlinux", "-ffixed-line-length-132", "-fallow-argument-mismatch"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def compile_test(name: str) -> bool:
        flags = [str(out / "shared.a"), "-lpapi", "-lm", *DEFINES.get(name, "").split()]
        if tests[name].suffix == ".F":
            flags += [] if compiler == ["gfortran"] else ["-l:libgfortran.a", "-s"]
        return compile_source(tests[name], out / name, *flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda path: compile_source(path, out / f"{path.stem}.o", "-c"), shared))
        subprocess.run(["ar", "rcs", out / "shared.a", *out.glob("*.o")], check=True)
        return [
            name for name, built in zip(tests, pool.map(compile_test, tests), strict=False) if built
        ]


def lines_until_silence(command: list[str], directory: Path, timeout: float) -> Iterator[str]:
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
    ) as process:
        assert process.stdout
        try:
            patience = 600.0  # The first line comes after a build and a boot.
            while select.select([process.stdout], [], [], patience)[0]:
                if not (line := process.stdout.readline().decode(errors="replace")):
                    break
                yield line.rstrip()
                # A test that only just finished on stock PAPI must not fail by chance.
                patience = timeout * (3 if " stock passed" in line else 1)
        finally:
            os.killpg(process.pid, 9)


def run_all(names: list[str], shell: list[str], out: Path, timeout: float) -> Counter[str]:
    """A guest's clock is virtual, so a hung test is timed here, and the rest get a new boot."""
    totals: Counter[str] = Counter()

    def record(outcome: str) -> None:
        print(f"{names.pop(0):56}{outcome}", flush=True)
        totals[outcome] += 1

    while names:
        script = f"set -- {' '.join(names)}; echo '#'\n{RUNNER}"
        started = stock_passed = False
        for line in lines_until_silence([*shell, "-c", script], out, timeout):
            started = True
            match line.split():
                case [_, "stock", "passed"]:
                    stock_passed = True
                case [name, "stock", verdict] if name != "#":
                    record(f"stock {verdict}")
                case [name, "papifast", verdict, *fast] if name != "#":
                    stock_passed = False
                    passed = "both passed, accelerated" if fast else "both passed"
                    record(passed if verdict == "passed" else f"REGRESSION: {verdict}")
                case ["#", _, *_]:
                    print(line)
        if not started:
            sys.exit("papi_examples: the rig did not start")
        if names:
            record("REGRESSION: timed out" if stock_passed else "stock timed out")
    return totals


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("tests", nargs="*", help="a suite (ftests) or a test (ctests/zero); default: all")
    option("--timeout", type=float, default=120, help="host seconds a test (default 120)")
    option("--debian", default="12", help="the guest: 12 (PAPI 7.0, the default) or 13 (7.1)")
    option("--guest", default="", metavar="OPTIONS", help="for guest.py, as in --guest='--smp 2'")
    option("--host", metavar="LIBRARY", help="run on this host, with this libpapifast.so")
    option("--beneath", default="", metavar="LIBRARY", help="with --host: a preload for both runs")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    if not (EXAMPLES / "ctests").exists() or (options.host and not shutil.which("gfortran")):
        print("skipped: install papi-examples (with its /usr/share/doc), gfortran", file=sys.stderr)
        return SKIPPED
    tests, shared = find_sources()
    if unknown := set(options.tests) - {*tests, *SUITES}:
        sys.exit(f"papi_examples: no such test: {', '.join(sorted(unknown))}")
    wanted = set(options.tests or SUITES)
    tests = {name: path for name, path in tests.items() if {name, os.path.dirname(name)} & wanted}

    with tempfile.TemporaryDirectory() as directory:
        out = Path(directory)
        if options.host:
            compiler = ["gfortran"]
            shell = ["env", f"PRELOAD={os.path.abspath(options.host)}", f"STOCK={options.beneath}"]
            shell += ["sh"]
        else:
            release = ["--debian", options.debian]
            fetch = subprocess.run(
                [GUEST, "fetch", *release], stdout=subprocess.DEVNULL, check=False
            )
            if fetch.returncode != 0:
                return fetch.returncode
            compiler = [str(GUEST), "cc", *release, "--"]
            shell = [str(GUEST), "run", *release, "--timeout=86400", *options.guest.split()]
        built = build(tests, shared, compiler, out)
        if not options.host:
            shell += [f"--file={path}" for path in out.iterdir() if path.is_dir()]
        print("not built:", *sorted(tests.keys() - set(built)) or ["none"], flush=True)
        totals = run_all(built, shell, out, options.timeout)
    print("total:", "; ".join(f"{count} {outcome}" for outcome, count in sorted(totals.items())))
    regressed = any(outcome.startswith("REGRESSION") for outcome in totals)
    return int(regressed or not any(outcome.startswith("both") for outcome in totals))


if __name__ == "__main__":
    sys.exit(main())
