"""Cross-compiles the library, and programs, for the guest."""

import os
import subprocess
from pathlib import Path

from debian import LIBRARY_DIR, cache_dir, digest, fetch, locked, require

SOURCE_ROOT = Path(__file__).resolve().parents[3]


def compiler() -> list[str]:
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


def compile_program(version: int, arguments: list[str]) -> None:
    gcc, *system = compiler()
    papi = papi_overlay(version)
    if any(argument.endswith(".cpp") for argument in arguments):
        headers = [f"{fetch(12)}/usr/include/{part}c++/12" for part in ("", "aarch64-linux-gnu/")]
        system = ["-nostdinc++", *(f"-isystem{directory}" for directory in headers), *system]
    command = [gcc, f"-isystem{papi}", f"-L{papi}", *system, "-O2", "-pthread", *arguments]
    if "-c" not in arguments:
        command += ["-Wl,--allow-shlib-undefined,--as-needed", f"-Wl,-rpath-link,{papi}"]
        command += ["-lpapi", "-lpfm", "-lm"]
    subprocess.run(command, check=True)


def build_library() -> Path:
    """Builds this checkout's library as it ships. The one binary serves both guests."""
    cross_file = f"""
[binaries]
c = {compiler()!r}
strip = 'aarch64-linux-gnu-strip'

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""
    build = cache_dir() / f"build-{digest(f'{SOURCE_ROOT}{cross_file}')}"
    # Flags that were meant for the host's compiler must not reach this one.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("FLAGS")}

    def step(*command: str | Path) -> None:
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)

    with locked(build):
        if not (build / "build.ninja").exists():
            build.mkdir(exist_ok=True)
            (build / "cross.ini").write_text(cross_file)
            options = [f"-D{part}=false" for part in ("tool", "tests", "benchmarks", "debug")]
            meson = require("meson", "meson")
            step(meson, "setup", f"--cross-file={build}/cross.ini", *options, build, SOURCE_ROOT)
        step(require("ninja", "ninja-build"), "-C", build)
    return build / "src/preload/libpapifast.so"
