"""Builds what the benchmark runs, apart from the user's own build directory."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-bench"
PROGRAMS = BUILD / "bench"
LIBRARY = BUILD / "src/preload/libpapifast.so"
GUEST = ROOT / "test/rigs/guest/guest.py"


class BenchError(Exception):
    """Something that stops the benchmark, in words for the user."""


def step(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        output = (result.stdout + result.stderr).strip()
        raise BenchError(f"{Path(command[0]).name} failed:\n{output}")
    return result.stdout.strip()


def meson_build(directory: Path, part: str, *targets: str) -> None:
    if not (directory / "build.ninja").exists():
        parts = [
            f"-D{name}={str(name == part).lower()}" for name in ("tool", "tests", "benchmarks")
        ]
        step("meson", "setup", *parts, directory, ROOT)
    step("ninja", "-C", directory, *targets)


def build_programs() -> None:
    meson_build(BUILD, "benchmarks")


def build_tool() -> Path:
    directory = ROOT / "build-bench-tool"
    meson_build(directory, "tool", "src/tool/papifast")
    return directory / "src/tool/papifast"


def build_for_guest(debian: int) -> list[Path]:
    """Each guest's libpapi has its own soname, so each gets its own programs."""
    directory = BUILD / f"guest{debian}"
    directory.mkdir(exist_ok=True)
    sources = ROOT / "bench/programs"
    newest = max(path.stat().st_mtime for path in sources.iterdir())
    helpers = {"stopwatch.c", "corunner.c", "by_read.c"}
    programs = {
        directory / "stopwatch": [sources / "stopwatch.c"],
        directory / "papi_bench": sorted(s for s in sources.glob("*.c") if s.name not in helpers),
    }
    for program, files in programs.items():
        if not program.exists() or program.stat().st_mtime < newest:
            step(GUEST, "cc", f"--debian={debian}", "--", "-D_GNU_SOURCE", "-o", program, *files)
    return list(programs)
