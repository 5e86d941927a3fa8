"""The arm64 guest: Debian's packages for arm64, on the PMU that QEMU has already."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from debian import Archive, Unavailable, cached, digest, require
from machine import Machine, RamDisk, common_options

LIBRARY_DIR = "usr/lib/aarch64-linux-gnu"
COMMON_PACKAGES = (
    "busybox-static libc6 libgcc-s1 libgomp1 libstdc++6 liblzma5 libunwind8 libzstd1 zlib1g "
    "libpfm4 libpfm4-dev libpapi-dev papi-tools"
)
KERNELS = {"6.1": 12, "6.12": 13}


@dataclass(frozen=True)
class Release:
    suite: str
    cpu: str  # A QEMU model that this release's PAPI has presets for.
    packages: str


RELEASES = {
    12: Release(
        "bookworm",
        "cortex-a57",
        "libpapi7.0 libsde1 libelf1 libc6-dev linux-libc-dev libunwind-dev libelf-dev "
        "libstdc++-12-dev libfmt-dev nlohmann-json3-dev libcli11-dev",
    ),
    13: Release("trixie", "neoverse-n1", "libpapi7.1t64 libsde1t64 libelf1t64"),
}


def fetch(version: int) -> Path:
    """One release, unpacked."""
    release = RELEASES[version]

    def make(work: Path, root: Path) -> None:
        archive = Archive(release.suite, "arm64", work)
        packages = [archive.kernel_package(), *COMMON_PACKAGES.split(), *release.packages.split()]
        archive.unpack(packages, root)
        next(root.glob("boot/vmlinuz-*")).rename(root / "Image")
        for unused in ("lib/modules", "usr/lib/modules", "usr/share/doc", "usr/share/man"):
            shutil.rmtree(root / unused, ignore_errors=True)
        # An absolute link would lead the linker out to the host's files.
        for link in list(root.rglob("*")):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))

    name = f"debian{version}-{digest(COMMON_PACKAGES + release.packages)}"
    return cached(name, f"Debian {version} for arm64", make)


def add_system(disk: RamDisk, machine: Machine, files: list[Path]) -> None:
    """All of the release's libraries, whatever the files need."""
    root = fetch(machine.debian)
    disk.add_link("usr/lib/ld-linux-aarch64.so.1", "aarch64-linux-gnu/ld-linux-aarch64.so.1")
    for library in root.glob("**/lib/aarch64-linux-gnu/*.so*"):
        name = f"{LIBRARY_DIR}/{library.name}"
        if library.is_symlink():
            disk.add_link(name, library.resolve().name)
        else:
            disk.add_path(name, library)
    disk.add_path("bin/busybox", next(root.glob("**/bin/busybox")))
    for path in (*root.glob("usr/bin/papi_*"), *root.glob("usr/share/papi/*.csv")):
        disk.add_path(str(path.relative_to(root)), path)


def emulator(machine: Machine) -> list[str]:
    qemu = require("qemu-system-aarch64", "qemu-system-arm")
    require("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    if machine.kernel and machine.kernel not in KERNELS:
        raise Unavailable(f"the arm64 guest has only the kernels {' and '.join(KERNELS)}")
    kernel = fetch(KERNELS[machine.kernel] if machine.kernel else machine.debian) / "Image"
    model = machine.cpu or RELEASES[machine.debian].cpu
    command = [qemu, "-M", "virt", "-cpu", model, "-kernel", str(kernel)]
    return command + common_options(machine, "ttyAMA0")
