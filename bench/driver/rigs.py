"""Where counters come from, and who competes there."""

import json
import os
import platform
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from builder import (
    BASELINE_DEBIAN,
    BUILD,
    GUEST,
    PROGRAMS,
    ROOT,
    BenchError,
    build_programs,
    library_for_host,
    step,
)

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
IS_X86 = platform.machine() == "x86_64"
HOST_UNIT = "cycles" if IS_X86 else "ns"


@dataclass(frozen=True)
class Setup:
    full: bool
    library: Path | None = None  # In place of this checkout's...
    guest_library: Path | None = None  # ...and of its arm64 build.


@dataclass(frozen=True)
class Contender:
    label: str
    environment: dict[str, str]
    debian: int | None = None  # The guest that it runs in.


@dataclass(frozen=True)
class Rig:
    """Contenders go by role: by_read, stock (the baseline), newer, papifast, unpatched,
    unparked, stats, sampled and floor. A rig lacks those that make no sense on it."""

    name: str
    title: str
    unit: str
    contenders: dict[str, Contender]
    kind: str = "hardware"
    guest_library: Path | None = None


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


def probe(environment: dict[str, str], kind: str) -> tuple[str, float]:
    """The version of PAPI, and what it counted for an empty region."""
    command = [str(PROGRAMS / "papi_bench"), f"once,kind={kind}"]
    result = subprocess.run(
        command, env=environment, cwd=BUILD, capture_output=True, text=True, timeout=60, check=False
    )
    if result.returncode != 0:
        raise BenchError(result.stderr.strip() or f"PAPI ended with status {result.returncode}")
    line = json.loads(result.stdout)
    if "skipped" in line:
        raise BenchError(f"PAPI can count no {kind} events here")
    return f"{line['papi_major']}.{line['papi_minor']}", line["first_event"]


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
    version, _ = probe(environment, kind)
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
    if probe(inherited(), "hardware")[1] <= 0:
        raise BenchError("the hardware counters count nothing")
    return Rig("hardware", "Real counters", HOST_UNIT, host_contenders({}, "hardware", setup))


def simulated(setup: Setup) -> Rig:
    if not IS_X86:
        raise BenchError("the simulator needs an x86-64 host")
    simulator = loadable(PROGRAMS / "libsimpmu-timing.so")
    variables = {"LD_PRELOAD": simulator, "LIBPFM_FORCE_PMU": "skl"}
    title = "Simulated x86 PMU, rdtsc standing in for rdpmc"
    return Rig("simulated", title, HOST_UNIT, host_contenders(variables, "hardware", setup))


def guest(setup: Setup) -> Rig:
    subprocess.run([ROOT / "test/packages", "guest"], check=False)
    step(GUEST, "fetch")
    stock = Contender("PAPI 7.0 by read()", {}, BASELINE_DEBIAN)
    contenders = {"stock": stock}
    if setup.full:
        step(GUEST, "fetch", "--debian=13")
        contenders["newer"] = Contender("PAPI 7.1", {}, 13)
    contenders |= usual_contenders(stock, "/usr/lib/libpapifast.so", "scratch/logs")
    title = "Emulated arm64 guest, real kernel"
    return Rig("guest", title, "instructions", contenders, guest_library=setup.guest_library)


def software(setup: Setup) -> Rig:
    contenders = host_contenders({}, "software", setup)
    return Rig("software", "Software events on the host", HOST_UNIT, contenders, "software")


# The best comes first. Each raises BenchError with the reason why this host cannot run it.
RIGS: dict[str, Callable[[Setup], Rig]] = {
    rig.__name__: rig for rig in (hardware, simulated, guest, software)
}
