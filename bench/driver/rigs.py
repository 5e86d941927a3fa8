"""Where counters come from, and who competes there."""

import json
import os
import platform
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from builder import (
    BASELINE_DEBIAN,
    BUILD,
    GUEST,
    PROGRAMS,
    ROOT,
    BenchError,
    build_for_arm64,
    build_for_x86,
    build_programs,
    library_for_host,
    step,
)

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
IS_X86 = platform.machine() == "x86_64"
HOST_UNIT = "cycles" if IS_X86 else "ns"
ARM64_GUEST, X86_GUEST = GUESTS = ("guest", "x86-guest")
GUEST_LIBRARY = "/usr/lib/libpapifast.so"


@dataclass(frozen=True)
class Setup:
    full: bool
    library: Path | None = None  # In place of this checkout's...
    guest_library: Path | None = None  # ...and of its arm64 build.


@dataclass(frozen=True)
class Contender:
    label: str
    environment: dict[str, str]
    guest: tuple[str, ...] = ()  # The options of guest.py for the guest that it runs in.


@dataclass(frozen=True)
class Rig:
    """Contenders go by role: by_read, stock (the baseline), newer, papifast, unpatched,
    unparked, stats, sampled and floor. A rig lacks those that make no sense on it."""

    name: str
    title: str
    unit: str
    contenders: dict[str, Contender]
    kind: str = "hardware"

    @property
    def is_guest(self) -> bool:
        return self.name in GUESTS


def loadable(path: Path) -> str:
    """LD_PRELOAD cannot quote a blank or a colon, so jobs run in the build directory."""
    return f"./{path.relative_to(BUILD)}"


def preloading(library: str, contender: Contender, label: str) -> Contender:
    preloads = [library, *contender.environment.get("LD_PRELOAD", "").split()]
    environment = {**contender.environment, "LD_PRELOAD": " ".join(preloads)}
    return replace(contender, label=label, environment=environment)


def setting(contender: Contender, label: str, **variables: str) -> Contender:
    return replace(contender, label=label, environment={**contender.environment, **variables})


def usual_contenders(stock: Contender, library: str, logs: str) -> dict[str, Contender]:
    papifast = preloading(library, stock, "papifast")
    stats = setting(papifast, "with statistics", PAPIFAST_STATS=logs)
    return {
        "stock": stock,
        "papifast": papifast,
        "unpatched": setting(papifast, "PAPIFAST_PATCH=off", PAPIFAST_PATCH="off"),
        "unparked": setting(papifast, "PAPIFAST_STOP=real", PAPIFAST_STOP="real"),
        "stats": stats,
        "sampled": setting(stats, "sampling 1 in 64", PAPIFAST_SAMPLE="64"),
        "floor": replace(stock, label="floor"),
    }


def probe(environment: dict[str, str], kind: str) -> float:
    """What PAPI counted for an empty region."""
    command = [str(PROGRAMS / "papi_bench"), f"once,kind={kind}"]
    result = subprocess.run(
        command, env=environment, cwd=BUILD, capture_output=True, text=True, timeout=60, check=False
    )
    if result.returncode != 0:
        raise BenchError(result.stderr.strip() or f"PAPI ended with status {result.returncode}")
    line = json.loads(result.stdout)
    if "skipped" in line:
        raise BenchError(f"PAPI can count no {kind} events here")
    return float(line["first_event"])


def papi_version() -> str:
    return step(PROGRAMS / "papi_bench", "--papi-version").removeprefix("PAPI ")


def inherited() -> dict[str, str]:
    """A site's PAPI may be found only through this variable."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def newer_papi(stock: Contender, version: str) -> Contender | None:
    """PAPI 7.2, under the name that papi_bench was linked with."""
    step(ROOT / "test/rigs/fetch-papi")
    libraries = CACHE / "papifast/papi/7.2/lib"
    if version == "7.2" or not libraries.is_dir():
        return None
    alias = BUILD / "papi7.2" / f"libpapi.so.{version}"
    alias.parent.mkdir(exist_ok=True)
    alias.unlink(missing_ok=True)
    alias.symlink_to(libraries / "libpapi.so")
    return setting(stock, "PAPI 7.2", LD_LIBRARY_PATH=f"{loadable(alias.parent)}:{libraries}")


def host_contenders(variables: dict[str, str], kind: str, setup: Setup) -> dict[str, Contender]:
    build_programs()
    environment = {**inherited(), **variables}
    probe(environment, kind)
    version = papi_version()
    stock = Contender(f"PAPI {version}", environment)
    contenders = {}
    if kind == "hardware":
        by_read = loadable(PROGRAMS / "libby_read.so")
        contenders["by_read"] = preloading(by_read, stock, f"PAPI {version} by read()")
    contenders["stock"] = stock
    if setup.full and (newer := newer_papi(stock, version)):
        contenders["newer"] = newer
    return contenders | usual_contenders(
        stock, loadable(library_for_host(setup.library)), "scratch/logs"
    )


def hardware(setup: Setup) -> Rig:
    build_programs()
    if probe(inherited(), "hardware") <= 0:
        raise BenchError("the hardware counters count nothing")
    return Rig("hardware", "Real counters", HOST_UNIT, host_contenders({}, "hardware", setup))


def simulated(setup: Setup) -> Rig:
    if not IS_X86:
        raise BenchError("the simulator needs an x86-64 host")
    simulator = loadable(PROGRAMS / "libsimpmu-timing.so")
    variables = {"LD_PRELOAD": simulator, "LIBPFM_FORCE_PMU": "skl"}
    title = "Simulated x86 PMU, rdtsc standing in for rdpmc"
    return Rig("simulated", title, HOST_UNIT, host_contenders(variables, "hardware", setup))


def prepare_guest(
    machine: list[str], build: Callable[[], list[Path]], library: str
) -> tuple[str, ...]:
    subprocess.run([ROOT / "test/packages", "guest"], check=False)
    step(GUEST, "fetch", *machine)
    return (*machine, library, *(f"--file={program}" for program in build()))


def arm64_guest(setup: Setup) -> Rig:
    def prepare(debian: int, library: str) -> tuple[str, ...]:
        return prepare_guest([f"--debian={debian}"], partial(build_for_arm64, debian), library)

    library = setup.guest_library or step(GUEST, "library")
    stock = Contender("PAPI 7.0 by read()", {}, prepare(BASELINE_DEBIAN, f"--library={library}"))
    contenders = {"stock": stock}
    if setup.full:
        contenders["newer"] = Contender("PAPI 7.1", {}, prepare(13, "--no-library"))
    contenders |= usual_contenders(stock, GUEST_LIBRARY, "scratch/logs")
    return Rig(ARM64_GUEST, "Emulated arm64 guest, Linux 6.1", "instructions", contenders)


def x86_guest(setup: Setup) -> Rig:
    if not IS_X86:
        raise BenchError("it runs the host's programs, so it needs an x86-64 host")
    library = f"--library={library_for_host(setup.library)}"
    guest = prepare_guest(["--pmu=zen2", "--kernel=6.1"], build_for_x86, library)
    stock = Contender(f"PAPI {papi_version()}", inherited(), guest)
    contenders = {"by_read": preloading("./libby_read.so", stock, f"{stock.label} by read()")}
    contenders |= usual_contenders(stock, GUEST_LIBRARY, "scratch/logs")
    return Rig(X86_GUEST, "Emulated x86 guest, Zen 2, Linux 6.1", "instructions", contenders)


def software(setup: Setup) -> Rig:
    try:
        contenders = host_contenders({}, "software", setup)
    except BenchError:  # On a CPU that libpfm4 does not know, PAPI counts nothing.
        step(ROOT / "test/rigs/fetch-papi")
        path = ":".join([str(CACHE / "papifast/papi/libpfm"), *inherited().values()])
        contenders = host_contenders({"LD_LIBRARY_PATH": path}, "software", setup)
    return Rig("software", "Software events on the host", HOST_UNIT, contenders, "software")


# The best comes first. Each raises BenchError with the reason why this host cannot run it.
RIGS: dict[str, Callable[[Setup], Rig]] = {
    "hardware": hardware,
    "simulated": simulated,
    X86_GUEST: x86_guest,
    ARM64_GUEST: arm64_guest,
    "software": software,
}
