"""Fetches Debian's arm64 packages into a cache, without touching the host's apt state."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
LIBRARY_DIR = "usr/lib/aarch64-linux-gnu"
COMMON_PACKAGES = (
    "busybox-static libc6 libgcc-s1 libgomp1 libstdc++6 liblzma5 libunwind8 libzstd1 zlib1g "
    "libpfm4 libpfm4-dev libpapi-dev papi-tools"
)


class Unavailable(Exception):
    """This host cannot run the guest; the message says why, and how to mend it."""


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


def require(program: str, package: str) -> str:
    if path := shutil.which(program):
        return path
    raise Unavailable(f"{program} is missing: install the package {package}")


def cache_dir() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "papifast/guest"
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot create {path} ({error.strerror}): set XDG_CACHE_HOME") from None
    return path


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def find_mirror() -> str:
    """DEBIAN_MIRROR, the host's own Debian mirror or, on a derivative, debootstrap's default."""
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    if mirrors := subprocess.run(query, capture_output=True, text=True, check=False).stdout.split():
        return mirrors[0]
    debootstrap = Path("/usr/sbin/debootstrap")
    script = debootstrap.read_text() if debootstrap.exists() else ""
    if default := re.search(r'^\s*DEF_MIRROR="(.*/debian)"', script, re.M):
        return default[1]
    raise Unavailable(
        "apt knows no Debian mirror: run apt-get update, install debootstrap, or set DEBIAN_MIRROR"
    )


def download(release: Release, work: Path) -> list[Path]:
    require("apt-get", "apt")
    if not KEYRING.exists():
        raise Unavailable(f"{KEYRING} is missing: install the package debian-archive-keyring")
    (work / "lists/partial").mkdir(parents=True)
    (work / "status").touch()
    (work / "sources.list").write_text(
        f"deb [signed-by={KEYRING} target=Packages] {find_mirror()} {release.suite} main\n"
    )
    # The host's settings stay, for its proxy; its hooks must not act on these private lists.
    (work / "apt.conf").write_text(f"""
        #clear APT::Update;
        #clear APT::Architectures;
        APT::Architecture "arm64";
        APT::Architectures {{ "arm64"; }};
        APT::Update::Error-Mode "any";
        APT::Default-Release "";
        Acquire::Retries "3";
        Acquire::GzipIndexes "false";
        Dir::State "{work}";
        Dir::State::status "{work}/status";
        Dir::Cache "{work}";
        Dir::Cache::pkgcache "pkgcache.bin";
        Dir::Etc::sourcelist "{work}/sources.list";
        Dir::Etc::sourceparts "-";
        """)

    def apt(program: str, *arguments: str) -> str:
        command = [program, "-c", str(work / "apt.conf"), *arguments]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Unavailable(f"cannot fetch Debian {release.suite}: {done.stderr.strip()}")
        return done.stdout

    apt("apt-get", "update")
    kernels = re.findall(
        r"linux-image-\d\S+", apt("apt-cache", "depends", "linux-image-cloud-arm64")
    )
    apt("apt-get", "download", kernels[0], *COMMON_PACKAGES.split(), *release.packages.split())
    return sorted(work.glob("*.deb"))


def unpack(packages: list[Path], root: Path) -> None:
    for package in packages:
        subprocess.run(["dpkg-deb", "-x", package, root], check=True)
    next(root.glob("boot/vmlinuz-*")).rename(root / "Image")
    for unused in ("lib/modules", "usr/lib/modules", "usr/share/doc", "usr/share/man"):
        shutil.rmtree(root / unused, ignore_errors=True)
    # An absolute link would lead the linker out to the host's files.
    for link in list(root.rglob("*")):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def fetch(version: int) -> Path:
    """The unpacked guest. It appears by one rename, so nobody sees half of it."""
    release = RELEASES[version]
    root = cache_dir() / f"debian{version}-{digest(COMMON_PACKAGES + release.packages)}"
    with locked(root):
        if not root.exists():
            print(f"guest: fetching Debian {version} for arm64 into {root}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=root.parent) as directory:
                work = Path(directory)
                unpack(download(release, work), work / "root")
                (work / "root").rename(root)
    return root
