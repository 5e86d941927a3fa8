"""Builds what the benchmark runs, apart from the user's own build directory."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-bench"
PROGRAMS = BUILD / "bench"
LIBRARY = BUILD / "src/preload/libpapifast.so"
GUEST = ROOT / "test/rigs/guest/guest.py"
BASELINE_DEBIAN = 12
WRAPPED = ("start", "stop", "read", "read_ts", "accum", "reset")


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
    meson_build(BUILD, "benchmarks", "bench-programs")


def library_for_host(other: Path | None) -> Path:
    """Another build is copied, since LD_PRELOAD cannot name every path."""
    if not other:
        meson_build(BUILD, "benchmarks", str(LIBRARY.relative_to(BUILD)))
        return LIBRARY
    copy = BUILD / "other" / LIBRARY.name
    content = other.read_bytes()
    shutil.rmtree(copy.parent, ignore_errors=True)
    copy.parent.mkdir()
    copy.write_bytes(content)
    return copy


def build_tool() -> Path:
    directory = ROOT / "build-bench-tool"
    meson_build(directory, "tool", "src/tool/papifast")
    return directory / "src/tool/papifast"


def build_for_x86() -> list[Path]:
    """That guest runs the host's programs."""
    build_programs()
    names = ("stopwatch", "without-membarrier", "papi_bench*", "libby_read.so")
    return [path for name in names for path in PROGRAMS.glob(name) if path.is_file()]


def build_for_arm64(debian: int) -> list[Path]:
    """Each guest's libpapi has its own soname, so each gets its own programs."""
    directory = BUILD / f"guest{debian}"
    sources = ROOT / "bench/programs"
    helpers = sources / "helpers"
    objects = {source: directory / f"{source.stem}.o" for source in sorted(sources.glob("*.c"))}
    code = list(objects.values())
    wraps = [f"-Wl,--wrap=PAPI_{call}" for call in WRAPPED]
    programs: dict[str, list[str | Path]] = {
        "stopwatch": [helpers / "stopwatch.c"],
        "without-membarrier": [ROOT / "test/racing/without_membarrier.c"],
        "papi_bench": [*code],
    }
    if debian == BASELINE_DEBIAN:
        programs |= {
            "papi_bench_handle": [*code, helpers / "by_handle.c", *wraps],
            "papi_bench_deep": [helpers / "deepbind.c"],
            "papi_bench_deep.so": ["-shared", *code],
            "papi_bench_static": ["-pie", *code, "-l:libpapi.a"],
        }

    def compile_to(output: Path, *arguments: str | Path) -> None:
        step(GUEST, "cc", f"--debian={debian}", "--", "-D_GNU_SOURCE", "-o", output, *arguments)

    newest = max(path.stat().st_mtime for path in (Path(__file__), *sources.rglob("*")))
    built = [directory / name for name in programs]
    if not all(path.exists() and path.stat().st_mtime >= newest for path in built):
        directory.mkdir(parents=True, exist_ok=True)
        for source, output in objects.items():
            compile_to(output, "-fPIC", "-c", source)
        for name, arguments in programs.items():
            compile_to(directory / name, *arguments)
    return built
