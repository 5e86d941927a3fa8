"""Runs the linters side by side. test/lint installs them, and is the command to use."""

import argparse
import graphlib
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path("build-lint")
TIDY = BUILD / "tidy"
RUFF, MYPY = (str(Path(sys.executable).with_name(name)) for name in ("ruff", "mypy"))
FORMATTED = (".c", ".h", ".cpp", ".hpp")
# The rest of gcc's arguments do not change what the source means, and clang refuses some.
MEANINGFUL = re.compile(r"-(I|D|U|isystem|std=|pthread|fopenmp)")
ARM64 = "--extra-arg=--target=aarch64-linux-gnu"
# At full depth the analyser spends four fifths of a C++ file's time inside libstdc++.
SHALLOW = [
    f"--extra-arg={word}" for word in ("-Xclang", "-analyzer-config", "-Xclang", "mode=shallow")
]
LIBRARY = Path("src/preload")
# A folder's files may include those of its own folder, and of later ones.
LAYERS = ["api", "sets", "views", "kernel", "stats", "attach", "arch", "config", "base"]
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)[">]', re.MULTILINE)
ONCE = re.compile(r"^#include .*|^constexpr .*;$", re.MULTILINE)
USING = re.compile(r"^using namespace (?!support)\w+;", re.MULTILINE)

Command = list[str]


class Check(NamedTuple):
    command: Command
    # If it fails, these decide: they name the true files, and no names clash in them.
    parts: Sequence[Command] = ()


def all_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [Path(name) for name in names.split("\0") if Path(name).is_file()]


def having(files: list[Path], *suffixes: str) -> list[str]:
    return [str(file) for file in files if file.suffix in suffixes]


def is_shell(file: Path) -> bool:
    first_line = file.read_bytes().partition(b"\n")[0]
    return file.suffix in (".sh", ".bash") or bool(re.match(rb"#.*[/ =](ba)?sh\b", first_line))


def included_files(file: Path) -> Iterator[Path]:
    """Those of the library. A header that the build picks for the CPU stands for every CPU's."""
    for name in INCLUDE.findall(file.read_text()):
        places = [Path(os.path.normpath(base / name)) for base in (file.parent, LIBRARY)]
        found = [place for place in places if place.is_file() and place != file][:1]
        for place in found or sorted(LIBRARY.glob(f"arch/*/{name}")):
            if place.is_relative_to(LIBRARY):
                yield place


def include_faults(files: list[Path]) -> Iterator[str]:
    """x.c and x.h are one module."""
    uses: dict[Path, set[Path]] = {}
    for file in files:
        if not file.is_relative_to(LIBRARY) or file.suffix not in (".c", ".h", ".S", ".def"):
            continue
        layer = file.relative_to(LIBRARY).parts[0]
        if layer not in LAYERS:
            yield f"{file} is in none of the folders {', '.join(LAYERS)}"
        module = file.with_suffix("")
        for header in included_files(file):
            uses.setdefault(module, set()).update({header.with_suffix("")} - {module})
            other = header.relative_to(LIBRARY).parts[0]
            if layer in LAYERS and other in LAYERS[: LAYERS.index(layer)]:
                yield f"{file} includes {header}, from a folder above its own"
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "an include circle: " + " -> ".join(map(str, circle))
            uses[circle[0]].remove(circle[1])


def includes_point_down() -> bool:
    faults = list(include_faults(all_files()))
    if faults:
        print("FAILED: the library's includes", *faults, sep="\n", flush=True)
    return not faults


def compile_commands() -> dict[Path, Command]:
    """One command a file: clang-tidy would check a source again for each target that has it."""
    again = ["--reconfigure"] if (BUILD / "build.ninja").exists() else []
    setup = subprocess.run(["meson", "setup", *again, BUILD], capture_output=True, text=True)
    if setup.returncode != 0:
        sys.exit(setup.stdout + setup.stderr)
    found: dict[Path, Command] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        compiler = "clang++" if entry["file"].endswith(".cpp") else "clang"
        file = Path(os.path.normpath(BUILD / entry["file"]))
        found.setdefault(file, [compiler, *filter(MEANINGFUL.match, words)])
    return found


def write_database(compilers: dict[Path, Command]) -> None:
    entries = [
        {"directory": str(ROOT / BUILD), "file": path, "arguments": [*command, "-c", path]}
        for file, command in compilers.items()
        for path in [os.path.relpath(file, BUILD)]
    ]
    (TIDY / "compile_commands.json").write_text(json.dumps(entries))


def join_sources(files: list[Path]) -> Path:
    """Most of a C++ file's time goes on its system headers, so neighbours are checked as one."""
    text = ""
    for file in files:
        earlier = set(ONCE.findall(text))
        for line in file.read_text().splitlines():
            if line == "namespace {" and file.match("test/*/*_test.cpp"):
                line = f"namespace in_{file.stem} {{"
            if line not in earlier:
                text += line + "\n"
    joined = TIDY / "-".join(files[0].parts)
    joined.write_text(text)
    return joined


def tidy_checks(files: list[Path]) -> Iterator[Check]:
    TIDY.mkdir(exist_ok=True)
    compilers = compile_commands()
    groups: dict[object, list[Path]] = {}
    for file in files:
        key: object = file
        if file.suffix == ".cpp" and file in compilers:
            key = (file.parent, *USING.findall(file.read_text()), *compilers[file])
        groups.setdefault(key, []).append(file)
    checks = []
    # The slowest first, so that no core waits for a straggler.
    for group in sorted(groups.values(), key=effort, reverse=True):
        each = [command for file in group for command in tidy_commands(file)]
        if len(group) == 1:
            checks += map(Check, each)
            continue
        joined = join_sources(group)
        compilers[joined] = [*compilers[group[0]], f"-iquote../{group[0].parent}"]
        checks.append(Check(next(tidy_commands(joined)), [one for one in each if ARM64 not in one]))
        checks += [Check(one) for one in each if ARM64 in one]
    write_database(compilers)
    yield from checks


def effort(group: list[Path]) -> tuple[bool, int]:
    return group[0].suffix == ".cpp", sum(map(os.path.getsize, group))


def tidy_commands(file: Path) -> Iterator[Command]:
    """A header is checked through its users, unless only another CPU's build would reach it."""
    if file.parent.name == "qemu":  # Only QEMU's own tree has its headers.
        return
    tidy = ["clang-tidy", "--quiet", "-p", str(TIDY), str(file)]
    if file.suffix == ".cpp":
        tidy += SHALLOW
    on_x86 = platform.machine() == "x86_64"
    only_x86 = "x86_64" in file.parts or "simpmu" in file.parts or file.match("guest/check.c")
    only_arm64 = "aarch64" in file.parts
    if file.suffix in (".c", ".cpp") and not only_arm64 and (on_x86 or not only_x86):
        yield tidy
    if only_arm64 or (on_x86 and "__aarch64__" in file.read_text()):
        yield [*tidy, ARM64]


def commands(files: list[Path]) -> Iterator[Command]:
    python = having(files, ".py")
    simple = [
        (["clang-format", "--dry-run", "--Werror"], having(files, *FORMATTED)),
        (["shellcheck"], [str(file) for file in files if is_shell(file)]),
        ([RUFF, "check", "--quiet"], python),
        ([RUFF, "format", "--check", "--quiet"], python),
        # Below that level it wants every page that we cite installed. test/manual checks style.
        (["mandoc", "-Tlint", "-Wwarning"], having(files, ".1", ".5", ".7")),
    ]
    yield from (command + names for command, names in simple if names)
    programs = {str(Path(name).parent) for name in python if not re.search(r"\btests?/", name)}
    yield from ([MYPY, f"--cache-dir={BUILD}/mypy", directory] for directory in sorted(programs))


def checks(files: list[Path]) -> Iterator[Check]:
    yield from map(Check, commands(files))
    if sources := having(files, *FORMATTED):
        yield from tidy_checks(list(map(Path, sources)))


def passes(check: Check) -> bool:
    begin = time.monotonic()
    command, name = check.command, shlex.join(check.command)[:160]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with (BUILD / "times.txt").open("a") as times:
        times.write(f"{time.monotonic() - begin:6.1f} s  status {result.returncode}  {name}\n")
    if result.returncode != 0 and check.parts:
        return False not in [passes(Check(part)) for part in check.parts]
    if result.returncode != 0:
        print(f"FAILED: {name}\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="test/lint", description="Runs every linter.")
    parser.add_argument("--fix", action="store_true", help="format the files first")
    parser.add_argument("files", nargs="*", type=Path, help="files or directories (default: all)")
    options = parser.parse_args()
    chosen = [path.resolve() for path in options.files] or [ROOT]
    os.chdir(ROOT)
    files = [file for file in all_files() if any(map((ROOT / file).is_relative_to, chosen))]
    if not files:
        parser.error("those paths hold none of the project's files")
    BUILD.mkdir(exist_ok=True)
    (BUILD / "times.txt").write_text("")

    if options.fix:
        if sources := having(files, *FORMATTED):
            subprocess.run(["clang-format", "-i", *sources], check=True)
        if python := having(files, ".py"):
            subprocess.run([RUFF, "check", "--quiet", "--fix-only", *python], check=True)
            subprocess.run([RUFF, "format", "--quiet", *python], check=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, checks(files)))
    if any(file.is_relative_to(LIBRARY) for file in files):
        results.append(includes_point_down())
    print(f"lint: {results.count(False)} of {len(results)} checks found something")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
