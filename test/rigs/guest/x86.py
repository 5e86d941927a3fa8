"""The x86 guest: Debian's kernels, the host's programs, and a QEMU that is given a PMU.

That QEMU is under the GPL. It is built from Debian's source package, and stays in the cache.
"""

import json
import os
import platform
import re
import shlex
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from debian import Archive, Unavailable, cached, digest, require
from machine import Machine, RamDisk, common_options

AMD = "vendor=AuthenticAMD"
INTEL = "vendor=GenuineIntel,family=6"
MODELS = {
    "zen2": f"{AMD},family=23,model=49",
    "zen3": f"{AMD},family=25,model=1",
    "zen4": f"{AMD},family=25,model=17,xlevel=0x80000022",
    "skylake": f"{INTEL},model=85,stepping=4",
    "icelake": f"{INTEL},model=106,stepping=6",
    "alderlake": f"{INTEL},model=151,level=0x1a",  # Its odd CPUs are the small cores.
}
KERNELS = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "newest": "trixie-backports"}
ADDITIONS = Path(__file__).with_name("qemu")
CONFIGURATION = (
    "--target-list=x86_64-softmmu --without-default-features --enable-tcg --disable-fdt "
    "--without-default-devices --with-devices-x86_64=pmu --disable-debug-info --disable-werror "
    "--disable-docs --disable-tools --disable-install-blobs --with-git-submodules=ignore "
    "--meson=meson --extra-cflags=-O1"
)
# What else comes from Debian 12, by package.
PARTS = {
    "busybox-static": ["bin/busybox"],
    "seabios": ["usr/share/seabios/bios-256k.bin"],
    "qemu-system-data": [
        f"usr/share/qemu/{rom}.bin" for rom in ("pvh", "kvmvapic", "linuxboot_dma")
    ],
}
# Programs load these by name, so ldd does not tell of them.
LOADED_LATE = ("libgcc_s.so.1", "libunwind.so.8")


def header_precompilation(build: Path) -> list[str]:
    """Every file starts with this header, which would take a third of the build's time."""
    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(e["command"] for e in entries if e["file"].endswith("/cutils.c")))
    (build / "qemu").mkdir(exist_ok=True)
    # GCC looks beside the precompiled header when a file includes it a second time.
    shutil.copy(build / "../source/include/qemu/osdep.h", build / "qemu")
    return [*words[: words.index("-MD")], "qemu/osdep.h"]


def build_qemu(work: Path, result: Path) -> None:
    # Flags that were meant for this project must not reach QEMU.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("FLAGS")}

    def step(directory: Path, *command: str | Path) -> None:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        subprocess.run(command, cwd=directory, env=environment, check=True, text=True, **pipes)

    needed = [require("pkg-config", "pkg-config"), "glib-2.0", "pixman-1", "zlib"]
    if subprocess.run(needed, check=False).returncode != 0:
        raise Unavailable("QEMU's libraries are missing: run test/packages guest")
    archive = Archive("bookworm", "amd64", work, sources=True)
    archive.unpack(list(PARTS), work / "parts")
    for paths in PARTS.values():
        for path in paths:
            shutil.copy(work / "parts" / path, result)
    archive.apt("apt-get", "source", "--download-only", "qemu")
    # apt has checked it against the signed index.
    unpack = [require("dpkg-source", "dpkg-dev"), "--no-check", "-x"]
    step(work, *unpack, next(work.glob("qemu_*.dsc")), "source")
    step(work, sys.executable, ADDITIONS / "add_pmu.py", "source")
    build = work / "build"
    build.mkdir()
    step(build, "../source/configure", *CONFIGURATION.split())
    ninja = require("ninja", "ninja-build")
    step(build, ninja, "config-poison.h")
    step(build, *header_precompilation(build))
    step(build, ninja, "qemu-system-x86_64")
    step(build, "strip", "-o", result / "qemu-system-x86_64", "qemu-system-x86_64")


def qemu_directory() -> Path:
    if platform.machine() != "x86_64":
        raise Unavailable("the x86 guest runs the host's own programs, so it needs an x86-64 host")
    recipe = [(ADDITIONS / name).read_text() for name in ("pmu.c", "add_pmu.py")]
    name = f"qemu-{digest(repr([recipe, CONFIGURATION, PARTS]))}"
    return cached(name, "QEMU with an x86 PMU (some minutes)", build_qemu)


def fetch_kernel(version: str) -> Path:
    """Unpacked here, and entered by PVH, which spares each boot some seconds."""

    def make(work: Path, result: Path) -> None:
        archive = Archive(KERNELS[version], "amd64", work)
        archive.unpack([archive.kernel_package()], work / "root")
        image = next(path for path in work.glob("root/**/vmlinuz*") if path.is_file()).read_bytes()
        # See the kernel's Documentation/arch/x86/boot.rst. The payload ends with its full size.
        offset, length = struct.unpack_from("<II", image, 0x248)
        payload = image[(image[0x1F1] + 1) * 512 + offset :][: length - 4]
        tool = {0xFD: "xz", 0x28: "zstd", 0x02: "lz4", 0x1F: "gzip"}[payload[0]]
        with (result / "vmlinux").open("wb") as vmlinux:
            subprocess.run([require(tool, tool), "-dc"], input=payload, stdout=vmlinux, check=True)

    return cached(f"linux-{version}-x86", f"Linux ({version}) for x86", make) / "vmlinux"


def elf_files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from elf_files(list(path.iterdir()))
        else:
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    yield path.absolute()


def add_system(disk: RamDisk, machine: Machine, files: list[Path]) -> None:
    """PAPI's tools, and those of the host's libraries that they and the files need."""

    def output(*command: str | Path) -> str:
        # The guest's loader searches only the system's directories.
        plain = os.environ | {"LD_LIBRARY_PATH": ""}
        return subprocess.run(command, env=plain, capture_output=True, text=True).stdout

    tools = sorted(Path("/usr/bin").glob("papi_*"))
    late = [Path(output("cc", f"-print-file-name={name}").strip()) for name in LOADED_LATE]
    late = [path.parent.resolve() / path.name for path in late if path.is_absolute()]
    listing = output("ldd", *elf_files([*files, *tools[:1], *late]))
    libraries = re.findall(r"^\t(?:\S+ => )?(/.*) \(0x\w+\)$", listing, re.M)
    paths = [*libraries, *late, *tools, *Path("/usr/share/papi").glob("*.csv")]
    disk.add_link("lib64", "usr/lib64")
    for name, path in {re.sub("^/lib", "/usr/lib", os.path.normpath(p)): p for p in paths}.items():
        disk.add_path(name.lstrip("/"), Path(path))
    disk.add_path("bin/busybox", qemu_directory() / "busybox")


def emulator(machine: Machine) -> list[str]:
    directory = qemu_directory()
    kernel = fetch_kernel(machine.kernel or "6.1")
    if machine.smp > 1:  # QEMU 7.2 does not boot two x86 CPUs under -icount.
        machine = replace(machine, icount="off")
    model = f"{machine.cpu or 'max'},la57=off,svm=off,pmu=on,{MODELS[machine.pmu]}"
    command = [str(directory / "qemu-system-x86_64"), "-L", str(directory), "-M", "pc"]
    command += ["-nodefaults", "-cpu", model, "-kernel", str(kernel)]
    clock = [] if "tsc=" in machine.append else ["tsc=reliable"]
    if machine.icount != "off":  # Polling to calibrate that timer would take half of the boot.
        clock += ["nolapic_timer"]
    # With norandmaps, QEMU need not translate the same libraries anew for each process.
    words = ["nmi_watchdog=0", "no_timer_check", "norandmaps", *clock]
    return command + common_options(machine, "ttyS0", *words)
