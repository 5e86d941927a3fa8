#!/usr/bin/env python3
"""A real arm64 kernel and Debian's PAPI under QEMU, whose emulated PMU needs no hardware.

Exit status: the script's own; 77 if this host cannot run the guest, with the reason on stderr;
124 on a time-out; 125 if the rig or a compiler failed.
"""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import fields
from pathlib import Path

from debian import RELEASES, Unavailable, fetch, require
from machine import Crashed, Machine, boot
from toolchain import build_library, compile_program, compiler

SKIPPED = 77
FAILED = 125
RUN_HELP = """Boots a guest and runs a BusyBox shell script in /job. There, $PRELOAD is this
checkout's libpapifast.so, `as-user COMMAND` drops root, and PAPI's tools are on the path."""


def parse_arguments() -> argparse.Namespace:
    release = argparse.ArgumentParser(add_help=False)
    release.add_argument(
        "--debian", type=int, choices=RELEASES, default=12, help="12: PAPI 7.0; 13: PAPI 7.1"
    )
    parser = argparse.ArgumentParser(description=__doc__)
    command = parser.add_subparsers(dest="command", required=True).add_parser
    command("fetch", parents=[release], help="check the host, fetch a guest, print its directory")
    command("library", help="cross-build libpapifast.so and print its path")
    cc = command("cc", parents=[release], help="compile against a guest's PAPI and libpfm4")
    cc.add_argument("arguments", nargs="+", help="the compiler's arguments, after --")

    run = command("run", parents=[release], help="run a script in a guest", description=RUN_HELP)
    script = run.add_mutually_exclusive_group(required=True)
    script.add_argument("script", nargs="?", type=Path, help="a file that holds the script")
    script.add_argument("-c", dest="text", help="the script itself")
    option = run.add_argument
    option("--file", action="append", default=[], type=Path, help="copy a file or tree to /job")
    option("--program", action="append", default=[], type=Path, help="compile NAME.c to /job/NAME")
    option("--collect", type=Path, metavar="DIR", help="copy what the script left in /out to DIR")
    option("--library", type=Path, help="a libpapifast.so to use, rather than building it")
    option("--no-library", action="store_true", help="leave libpapifast.so out")
    option("--cpu", help="QEMU's model (default: one that the guest's PAPI knows)")
    option("--smp", type=int, default=1, help="CPUs; counts are exact only with 1 (default)")
    option("--icount", default="0", help="2^N ns an instruction (default 0), or off: host time")
    option("--memory", type=int, default=512, help="MiB (default 512)")
    option("--user-access", type=int, choices=(0, 1), default=1, help="kernel.perf_user_access")
    option("--unprivileged", action="store_true", help="run the script as an ordinary user")
    option("--timeout", type=float, default=300, help="host seconds from boot (default 300)")
    return parser.parse_args()


def run_script(options: argparse.Namespace) -> int:
    machine = Machine(**{field.name: getattr(options, field.name) for field in fields(Machine)})
    script = options.script.read_text() if options.script else options.text
    files = {f"/job/{path.name}": path for path in options.file}
    if not options.no_library:
        files["/usr/lib/libpapifast.so"] = options.library or build_library()
    with tempfile.TemporaryDirectory() as directory:
        for source in options.program:
            program = Path(directory) / source.stem
            compile_program(machine.debian, ["-o", str(program), str(source)])
            files[f"/job/{program.name}"] = program
        return boot(machine, script, files, options.collect)


def main() -> int:
    options = parse_arguments()
    try:
        require("qemu-system-aarch64", "qemu-system-arm")
        if options.command == "run":
            return run_script(options)
        if options.command == "fetch":
            compiler()
            print(fetch(options.debian))
        elif options.command == "library":
            print(build_library())
        else:
            compile_program(options.debian, options.arguments)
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
