"""Packs an initial RAM disk, boots it under QEMU, and brings the results back."""

import io
import os
import select
import stat
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from debian import require

# The console carries: boot noise, BEGIN, the script's output, END, and a tar file. See `init`.
BEGIN = b"\x01guest begins\x01"
END = b"\x01guest ends\x01"
TIMED_OUT = 124


class Crashed(Exception):
    """QEMU or the kernel ended before the script did."""


@dataclass
class Machine:
    pmu: str
    debian: int
    kernel: str | None
    append: str
    cpu: str | None
    smp: int
    icount: str
    memory: int
    user_access: int
    unprivileged: bool
    timeout: float


class RamDisk:
    """A cpio archive in the kernel's "newc" format: root owns all, and everyone may read it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.directories = {""}
        self.add_link("lib", "usr/lib")
        self.add_link("bin/sh", "busybox")
        self.add_path("init", Path(__file__).with_name("init"))

    def add(self, name: str, mode: int, content: bytes = b"") -> None:
        parent = os.path.dirname(name)
        if parent not in self.directories:
            self.directories.add(parent)
            self.add(parent, stat.S_IFDIR | 0o755)
        path = name.encode() + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + path, content):
            self.data += part + bytes(-len(part) % 4)

    def add_link(self, name: str, target: str) -> None:
        self.add(name, stat.S_IFLNK | 0o777, target.encode())

    def add_text(self, name: str, text: str) -> None:
        self.add(name, stat.S_IFREG | 0o755, text.encode())

    def add_path(self, name: str, path: Path) -> None:
        if path.is_dir():
            for child in sorted(path.iterdir()):
                self.add_path(f"{name}/{child.name}", child)
        else:
            self.add(name, stat.S_IFREG | 0o755, path.read_bytes())


def relay_console(console: int, timeout: float) -> bytes | None:
    """Passes the script's output on as it comes. Returns the tar file, or None on a time-out."""
    deadline = time.monotonic() + timeout
    text = bytearray()
    relayed = 0
    while select.select([console], [], [], max(0, deadline - time.monotonic()))[0]:
        chunk = os.read(console, 1 << 16)
        text += chunk
        output, ended, archive = text.partition(BEGIN)[2].partition(END)
        whole_lines = len(output) if ended else output.rfind(b"\n") + 1
        sys.stdout.buffer.write(output[relayed:whole_lines])
        sys.stdout.buffer.flush()
        relayed = whole_lines
        if not chunk:
            if not ended:
                raise Crashed(f"the guest died: {text[-2000:].decode(errors='replace')}")
            return bytes(archive)
        if time.monotonic() > deadline:
            break
        time.sleep(0.01)  # The serial port sends a byte at a time.
    return None


def unpack_results(archive: bytes, collect: Path | None) -> int:
    files = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                files[member.name] = content.read()
    sys.stderr.buffer.write(files.pop("run/stderr"))
    status = int(files.pop("run/status"))
    if collect:
        for name, data in files.items():
            path = collect / Path(name).relative_to("out")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return status


def common_options(machine: Machine, console: str, *kernel_arguments: str) -> list[str]:
    options = ["-accel", "tcg", "-smp", str(machine.smp), "-m", str(machine.memory), "-no-reboot"]
    options += ["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio"]
    if machine.icount != "off":
        options += ["-icount", f"shift={machine.icount},sleep=off"]
    words = [f"console={console}", "loglevel=1", "panic=-1", "cryptomgr.notests", *kernel_arguments]
    # The kernel passes the words that it does not know to init, as its environment.
    words += [f"user_access={machine.user_access}", f"unprivileged={machine.unprivileged:d}"]
    return [*options, "-append", " ".join([*words, machine.append])]


def boot(machine: Machine, emulator: list[str], disk: RamDisk, collect: Path | None) -> int:
    """Runs the disk's /run/script, and returns its exit status."""
    disk.add("TRAILER!!!", 0)
    with tempfile.TemporaryFile() as initrd:
        initrd.write(disk.data)
        initrd.flush()
        # setpriv ends QEMU with us, however we end.
        command = [require("setpriv", "util-linux"), "--pdeathsig", "KILL"]
        command += [*emulator, "-initrd", f"/proc/self/fd/{initrd.fileno()}"]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, pass_fds=[initrd.fileno()]
        ) as qemu:
            assert qemu.stdout
            try:
                archive = relay_console(qemu.stdout.fileno(), machine.timeout)
            finally:
                qemu.kill()
    if archive is None:
        print(f"guest: no end after {machine.timeout:g} s: see --timeout", file=sys.stderr)
        return TIMED_OUT
    return unpack_results(archive, collect)
