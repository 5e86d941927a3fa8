#!/usr/bin/env python3
"""A real kernel and PAPI under QEMU, on an emulated arm64 or x86 PMU that needs no hardware.

Exit status: the script's own; 77 if this host cannot run the guest, with the reason on stderr;
124 on a time-out; 125 if the rig or a compiler failed.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import fields
from pathlib import Path

import arm64
import x86
from debian import Unavailable
from machine import Crashed, Machine, RamDisk, boot
from toolchain import build_library, compile_program

SKIPPED = 77
FAILED = 125
RUN_HELP = """Boots a guest and runs a BusyBox shell script in /job. There, $PRELOAD is this
checkout's libpapifast.so, `as-user COMMAND` drops root, `user-access 0` denies user-space reads,
and PAPI's tools are on the path. An x86 guest runs the host's programs on the host's libraries."""


def machine_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    option = parser.add_argument
    option("--pmu", choices=["arm64", *x86.MODELS], default="arm64", help="(default arm64)")
    option("--kernel", choices=x86.KERNELS, help="default: 6.1, or that of --debian")
    releases = "on arm64, whose programs: 12 (PAPI 7.0, the default) or 13 (7.1)"
    option("--debian", type=int, choices=arm64.RELEASES, default=12, help=releases)
    option("--cpu", help="QEMU's model (default: one that the guest's PAPI knows)")
    option("--smp", type=int, default=1, help="CPUs (default 1); on arm64, more are not exact")
    clock = "2^N ns an instruction (default 0), or off: host time, as with several x86 CPUs"
    option("--icount", default="0", help=clock)
    words = "for the kernel: on x86, tsc=unstable or nmi_watchdog=1, say"
    option("--append", default="", metavar="ARGUMENTS", help=words)
    option("--memory", type=int, default=512, help="MiB (default 512)")
    option("--user-access", type=int, choices=(0, 1), default=1, help="0 denies user-space reads")
    option("--unprivileged", action="store_true", help="run the script as an ordinary user")
    option("--timeout", type=float, default=300, help="host seconds from boot (default 300)")
    option("--checks", action="store_true", help="build the library with its state checks")
    return parser


def parse_arguments() -> argparse.Namespace:
    shared = [machine_options()]
    parser = argparse.ArgumentParser(description=__doc__)
    command = parser.add_subparsers(dest="command", required=True).add_parser
    command("fetch", parents=shared, help="check the host, and fetch or build what a guest needs")
    command("library", parents=shared, help="build libpapifast.so for a guest, and print its path")
    cc = command("cc", parents=shared, help="compile against a guest's PAPI and libpfm4")
    cc.add_argument("arguments", nargs="+", help="the compiler's arguments, after --")

    run = command("run", parents=shared, help="run a script in a guest", description=RUN_HELP)
    script = run.add_mutually_exclusive_group(required=True)
    script.add_argument("script", nargs="?", type=Path, help="a file that holds the script")
    script.add_argument("-c", dest="text", help="the script itself")
    option = run.add_argument
    option("--file", action="append", default=[], type=Path, help="copy a file or tree to /job")
    option("--mirror", action="append", default=[], type=Path, help="or to its path on the host")
    option("--program", action="append", default=[], type=Path, help="compile NAME.c to /job/NAME")
    option("--collect", type=Path, metavar="DIR", help="copy what the script left in /out to DIR")
    option("--library", type=Path, help="a libpapifast.so to use, rather than building it")
    option("--no-library", action="store_true", help="leave libpapifast.so out")
    return parser.parse_args()


def run_script(options: argparse.Namespace, machine: Machine, emulator: list[str]) -> int:
    on_arm64 = machine.pmu == "arm64"
    files = {f"/job/{path.name}": path for path in options.file}
    files |= {os.path.abspath(path): path for path in options.mirror}
    if not options.no_library:
        library = options.library or build_library(on_arm64, options.checks)
        files["/usr/lib/libpapifast.so"] = library
    disk = RamDisk()
    disk.add_text("run/script", options.script.read_text() if options.script else options.text)
    with tempfile.TemporaryDirectory() as directory:
        for source in options.program:
            program = Path(directory) / source.stem
            compile_program(on_arm64, machine.debian, ["-o", str(program), str(source)])
            files[f"/job/{program.name}"] = program
        (arm64 if on_arm64 else x86).add_system(disk, machine, list(files.values()))
        for name, path in files.items():
            disk.add_path(name.lstrip("/"), path)
    return boot(machine, emulator, disk, options.collect)


def main() -> int:
    options = parse_arguments()
    machine = Machine(**{field.name: getattr(options, field.name) for field in fields(Machine)})
    on_arm64 = machine.pmu == "arm64"
    try:
        if options.command == "library":
            print(build_library(on_arm64, options.checks))
        elif options.command == "cc":
            compile_program(on_arm64, machine.debian, options.arguments)
        else:
            emulator = (arm64 if on_arm64 else x86).emulator(machine)
            if options.command == "run":
                return run_script(options, machine, emulator)
    except Unavailable as reason:
        print(f"guest: skipped: {reason}", file=sys.stderr)
        return SKIPPED
    except subprocess.CalledProcessError as error:
        print(f"{error.stdout or ''}guest: {error.cmd[0]} failed", file=sys.stderr)
        return FAILED
    except (Crashed, OSError, EOFError, tarfile.TarError) as error:
        print(f"guest: {error}", file=sys.stderr)
        return FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main())
