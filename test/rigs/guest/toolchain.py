"""Compiles the library, and programs, for either guest."""

import os
import subprocess
from pathlib import Path

from arm64 import LIBRARY_DIR, fetch
from debian import cache_dir, digest, locked, require

SOURCE_ROOT = Path(__file__).resolve().parents[3]


def cross_compiler() -> list[str]:
    """Always on Debian 12's libc: the host's may be too new to run, and Debian 13's to link."""
    gcc = require("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    root = fetch(12)
    return [
        gcc,
        f"--sysroot={root}",
        f"-isystem{root}/usr/include/aarch64-linux-gnu",
        f"-isystem{root}/usr/include",
        f"-B{root / LIBRARY_DIR}",
    ]


def papi_overlay(version: int) -> Path:
    """A directory with one release's PAPI and libpfm4, and none of the rest of its system."""
    root = fetch(version)
    overlay = root / "papi-only"
    with locked(overlay):
        overlay.mkdir(exist_ok=True)
        for pattern in ("*papi*.h", "perfmon", "libpapi.*", "libpfm.*", "libsde.*"):
            for directory in ("usr/include", "usr/include/aarch64-linux-gnu", LIBRARY_DIR):
                for path in (root / directory).glob(pattern):
                    if not (overlay / path.name).is_symlink():
                        (overlay / path.name).symlink_to(path)
    return overlay


def arm64_command(version: int, arguments: list[str]) -> list[str]:
    gcc, *system = cross_compiler()
    papi = papi_overlay(version)
    if any(argument.endswith(".cpp") for argument in arguments):
        headers = [f"{fetch(12)}/usr/include/{part}c++/12" for part in ("", "aarch64-linux-gnu/")]
        system = ["-nostdinc++", *(f"-isystem{directory}" for directory in headers), *system]
    return [gcc, f"-isystem{papi}", f"-L{papi}", f"-Wl,-rpath-link,{papi}", *system]


def compile_program(arm64: bool, version: int, arguments: list[str]) -> None:
    command = arm64_command(version, arguments) if arm64 else [require("cc", "gcc")]
    command += ["-O2", "-pthread", *arguments]
    if "-c" not in arguments:
        command += ["-Wl,--allow-shlib-undefined,--as-needed", "-lpapi", "-lpfm", "-lm"]
    subprocess.run(command, check=True)


def arm64_cross_file() -> str:
    return f"""
[binaries]
c = {cross_compiler()!r}
strip = 'aarch64-linux-gnu-strip'

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def build_library(arm64: bool, checks: bool) -> Path:
    """Builds this checkout's library as it ships. The one binary serves every PAPI."""
    cross_file = arm64_cross_file() if arm64 else ""
    build = cache_dir() / f"build-{digest(f'{SOURCE_ROOT}{cross_file}{checks}')}"
    # Flags that were meant for the host's compiler must not reach this one.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("FLAGS")}

    def step(*command: str | Path) -> None:
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)

    with locked(build):
        if not (build / "build.ninja").exists():
            build.mkdir(exist_ok=True)
            options = [f"-D{part}=false" for part in ("tool", "tests", "benchmarks", "debug")]
            options.append(f"-Dchecks={str(checks).lower()}")
            if arm64:
                (build / "cross.ini").write_text(cross_file)
                options.append(f"--cross-file={build}/cross.ini")
            step(require("meson", "meson"), "setup", *options, build, SOURCE_ROOT)
        step(require("ninja", "ninja-build"), "-C", build)
    return build / "src/preload/libpapifast.so"
