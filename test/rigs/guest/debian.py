"""Fetches Debian's packages into a cache, without touching the host's apt state."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Unavailable(Exception):
    """This host cannot run the guest; the message says why, and how to mend it."""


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


class Archive:
    """One suite's index, private to a scratch directory."""

    def __init__(self, suite: str, architecture: str, work: Path, sources: bool = False) -> None:
        self.suite, self.architecture, self.work = suite, architecture, work
        require("apt-get", "apt")
        if not KEYRING.exists():
            raise Unavailable(f"{KEYRING} is missing: install the package debian-archive-keyring")
        (work / "lists/partial").mkdir(parents=True)
        (work / "status").touch()
        place = f"{find_mirror()} {suite} main"
        (work / "sources.list").write_text(
            f"deb [signed-by={KEYRING} target=Packages] {place}\n"
            + (f"deb-src [signed-by={KEYRING} target=Sources] {place}\n" if sources else "")
        )
        # The host's settings stay, for its proxy; its hooks must not act on these private lists.
        (work / "apt.conf").write_text(f"""
            #clear APT::Update;
            #clear APT::Architectures;
            APT::Architecture "{architecture}";
            APT::Architectures {{ "{architecture}"; }};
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
        self.apt("apt-get", "update")

    def apt(self, program: str, *arguments: str) -> str:
        command = [program, "-c", str(self.work / "apt.conf"), *arguments]
        done = subprocess.run(command, cwd=self.work, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Unavailable(f"cannot fetch Debian {self.suite}: {done.stderr.strip()}")
        return done.stdout

    def kernel_package(self) -> str:
        """The metapackage depends on the image's, which from Linux 6.19 depends on the binary's."""
        package = f"linux-image-cloud-{self.architecture}"
        pattern = r"Depends: (linux-(?:image|binary)-\d\S+)"
        while inner := re.search(pattern, self.apt("apt-cache", "depends", package)):
            package = inner[1]
        return package

    def unpack(self, packages: list[str], root: Path) -> None:
        self.apt("apt-get", "download", *packages)
        for package in sorted(self.work.glob("*.deb")):
            subprocess.run(["dpkg-deb", "-x", package, root], check=True)
            package.unlink()


def cached(name: str, what: str, make: Callable[[Path, Path], None]) -> Path:
    """make(work, result) fills it once. It appears by one rename, so nobody sees half of it."""
    result = cache_dir() / name
    with locked(result):
        if not result.exists():
            print(f"guest: preparing {what} in {result}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=result.parent) as directory:
                work = Path(directory)
                (work / "result").mkdir()
                make(work, work / "result")
                (work / "result").rename(result)
    return result
