"""Every experiment, as a table of cases. programs/main.c defines the words of a trial."""

import re
from pathlib import Path

from footprint import parse_traces
from model import Case, Condition, Experiment, Fields, View
from rigs import IS_X86, Rig

CALLS = {"start+stop": "start_stop", "read": "read", "accum": "accum", "reset": "reset"}
EVENT_COUNTS = range(1, 7)
THREAD_COUNTS = (1, 4, 16, 64)
IDLE_COUNTS = (0, 16, 128)
PAIR = ("stock", "papifast")
HOST = ("hardware", "simulated", "software")
COUNTERS = ("hardware", "simulated", "guest")
REAL_KERNEL = ("hardware", "guest", "software")
UNPINNED = Condition(pinned=False)
PATTERNS = {
    "read then reset (TAU, Caliper)": ("probe_read_reset", 10000),
    "accum (Extrae)": ("probe_accum", 10000),
    "start/stop": ("probe_start_stop", 10000),
    "PAPI_hl_region_begin and _end": ("probe_high_level", 1000),
    "a set per task (StarPU)": ("probe_task", 400),
}
CONDITIONS = {
    f"{'pinned' if pinned else 'unpinned'}, {neighbour}": Condition(pinned, corunner)
    for neighbour, corunner in (("idle", ""), ("CPU-bound", "spin"), ("memory-bound", "triad"))
    for pinned in (True, False)
} | {f"environment +{size} bytes": Condition(padding=size) for size in (1000, 2500)}


def four_calls(suffix: str, parameters: str) -> list[Case]:
    return [
        Case(label + suffix, call + parameters, "floor" + parameters if call == "read" else None)
        for label, call in CALLS.items()
    ]


def calls(rig: Rig) -> list[Case]:
    budget = ",budget_us=4000"
    cases = [*four_calls("", budget), Case("read_ts", "read_ts" + budget)]
    if rig.kind == "hardware":
        cases.append(Case("two bare counter reads", None, "two_counters"))
    return cases


def regions(_: Rig) -> list[Case]:
    return [
        Case("start to stop", "empty_start_stop"),
        Case("read to read", "empty_read", "empty_floor"),
    ]


def never_slower(rig: Rig) -> list[Case]:
    if rig.kind == "software":
        own = four_calls(", one software event", ",events=1,skip=1")
    else:
        own = four_calls(", a derived event", ",kind=derived,events=1")
    return [
        Case("alternating two sets", "alternate,warmup=20,budget_us=5000"),
        Case("a set per task", "task,warmup=40,budget_us=5000"),
        *(Case(case.label, case.trial) for case in own),
        Case("reads that bypass the wrappers", "unwrapped_read,warmup=2000"),
    ]


def multiplexed(_: Rig) -> list[Case]:
    cases = four_calls("", ",kind=multiplexed,events=10")
    return [Case(case.label, case.trial) for case in cases]


def events(_: Rig) -> list[Case]:
    by_count = [four_calls(f", {n}", f",events={n},budget_us=700") for n in EVENT_COUNTS]
    return [case for same_call in zip(*by_count, strict=True) for case in same_call]


def scaling(parameter: str, counts: tuple[int, ...], condition: Condition) -> list[Case]:
    return [
        Case(
            f"{label}, {n}",
            f"{CALLS[label]},{parameter}={n},warmup=20,budget_us=4000",
            None,
            condition,
        )
        for label in ("start+stop", "read")
        for n in counts
    ]


def first_reads(_: Rig) -> list[Case]:
    return [
        Case("as it comes", "first_read", "first_floor,pretouch=0"),
        Case("pretouched by hand", None, "first_floor"),
    ]


def last_level_cache_kib() -> int:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(file.read_text().strip().rstrip("K")) for file in files), default=32768)


def cold(_: Rig) -> list[Case]:
    sweeps = {
        "after 4 MiB": "evict_kib=4096,size=15",
        "after the last-level cache": f"evict_kib={last_level_cache_kib()},size=5",
    }
    return [Case(label, f"cold_read,{how}", f"cold_floor,{how}") for label, how in sweeps.items()]


def workloads(rig: Rig) -> list[Case]:
    side, elements, vector, order = (
        (34, 128, 10000, 64) if rig.name == "guest" else (102, 1250, 300000, 192)
    )
    return [
        Case("Sobel, each pixel", f"sobel,size={side}"),
        Case("STREAM, each element", f"stream_elements,size={elements}"),
        Case("STREAM, each vector", f"stream_vectors,size={vector}"),
        Case("LU, each panel step", f"lu,size={order}"),
    ]


def patterns(_: Rig) -> list[Case]:
    return [Case(label, f"{name},size={count // 8}") for label, (name, count) in PATTERNS.items()]


def whole_programs(rig: Rig) -> list[Case]:
    shrink = 4 if rig.name == "guest" else 1
    programs = {"no probes": ("probe_nothing", 10000), **PATTERNS}
    return [
        Case(f"{label}, {count // shrink} regions", f"{name},size={count // shrink},work=700")
        for label, (name, count) in programs.items()
    ]


def conditions(_: Rig) -> list[Case]:
    return [
        Case(f"{label}, {where}", f"{call},budget_us=1500", None, condition)
        for label, call in (("start+stop", "start_stop"), ("read", "read"))
        for where, condition in CONDITIONS.items()
    ]


def retries(_: Rig) -> list[Case]:
    return [
        Case(where, None, "retries,budget_us=40000", condition)
        for where, condition in CONDITIONS.items()
        if not condition.padding
    ]


def statistics(_: Rig) -> list[Case]:
    cases = [Case(case.label, case.trial) for case in four_calls("", ",budget_us=4000")]
    return [*cases, Case("two timestamps", None, "two_timestamps")]


def memory(_: Rig) -> list[Case]:
    return [
        Case("a set", "memory_per_set,size=128", None, UNPINNED),
        Case("a live thread", "memory_per_live_thread,size=32", None, UNPINNED),
        Case("a thread that has ended", "memory_per_dead_thread,size=100", None, UNPINNED),
    ]


def footprints(_: Rig) -> list[Case]:
    return [
        Case(label, f"trace_{call}", "trace_floor" if call == "read" else None)
        for label, call in CALLS.items()
    ]


PAPI_COST_ROWS = {
    "its own clock": "loop latency",
    "start+stop": "PAPI_start/stop (2",
    "read": "PAPI_read (2",
    "read_ts": "PAPI_read_ts (2",
    "accum": "PAPI_accum (2",
    "reset": "PAPI_reset (2",
    "read, postfix event": "PAPI_read (1 derived_postfix",
    "read, sum or difference": "PAPI_read (1 derived_[add|sub]",
}


def parse_papi_cost(output: str, _: list[Case]) -> dict[str, Fields]:
    names = {"25%": "p25", "50%": "p50", "75%": "p75", "99%": "p99"}
    return {
        label: {names.get(n, n): float(v) for n, v in re.findall(r"(\S+) cycles *: (\S+)", block)}
        for block in output.split("Total cost for ")
        for label, heading in PAPI_COST_ROWS.items()
        if block.startswith(heading)
    }


def parse_nothing(_: str, cases: list[Case]) -> dict[str, Fields]:
    return {case.label: {} for case in cases}


WALL_TIME = (View("wall_us", "microseconds from exec to exit"),)
LONG_GUEST_RUNS = 5

ALL = [
    Experiment("calls", "Each call, two events", calls),
    Experiment(
        "region",
        "What an empty region counts",
        regions,
        (
            View("second_event", "instructions", rigs=("hardware", "guest")),
            View("first_event", "cycles", rigs=("hardware",)),
            View("first_event", "nanoseconds of task clock", rigs=("software",)),
        ),
        rigs=REAL_KERNEL,
    ),
    Experiment(
        "papi_cost",
        "Debian's papi_cost",
        lambda _: [Case(label, "") for label in PAPI_COST_ROWS],
        (
            # Its clock can be too coarse for the median of a quick call.
            View("mean", "its mean, in cycles, clock included", rigs=("hardware", "simulated")),
            View("mean", "its mean, in ticks of 16 instructions", rigs=("guest",)),
        ),
        roles=("by_read", "stock", "papifast", "stats"),
        rigs=COUNTERS,
        command=("papi_cost", "-p", "-t", "3000"),
        parse=parse_papi_cost,
    ),
    Experiment("never-slower", "Awkward callers", never_slower, roles=PAIR, process_each=True),
    Experiment(
        "multiplex",
        "Ten multiplexed events",
        multiplexed,
        roles=("stock", "newer", "papifast", "stats"),
        rigs=COUNTERS,
    ),
    Experiment(
        "events", "By number of events", events, roles=("stock", "newer", "papifast", "floor")
    ),
    Experiment(
        "threads",
        "By number of threads",
        lambda _: scaling("threads", THREAD_COUNTS, UNPINNED),
        roles=PAIR,
    ),
    Experiment(
        "idle",
        "By number of idle sets",
        lambda _: scaling("idle", IDLE_COUNTS, Condition()),
        roles=PAIR,
    ),
    Experiment(
        "first-read",
        "The first read",
        first_reads,
        (
            View("process_first", "{unit}, first read of the process"),
            View("set_first", "{unit}, first read of a later set"),
            View("faults", "page faults in that read", ratio=False),
            View("later", "{unit}, later reads"),
        ),
        roles=("stock", "newer", "papifast", "floor"),
        rigs=REAL_KERNEL,
        process_each=True,
    ),
    Experiment(
        "cold",
        "A read after a sweep through memory",
        cold,
        roles=("by_read", "stock", "newer", "papifast", "floor"),
        rigs=("hardware", "simulated"),
    ),
    Experiment(
        "footprint",
        "What one call touches",
        footprints,
        (
            View("instructions", "user-mode instructions", ratio=False),
            View("in_libpapi", "of those, inside libpapi", ratio=False),
            View("own_lines", "cache lines of the libraries' data", ratio=False),
            View("control_lines", "cache lines of control pages", ratio=False),
            View("code_lines", "cache lines of code", ratio=False),
            View("pages", "pages of code, data and stack", ratio=False),
        ),
        # Not with statistics, to which every single-stepped call is a slow one.
        roles=("stock", "newer", "papifast", "floor"),
        rigs=("hardware", "simulated") if IS_X86 else (),
        most_runs=1,
        parse=parse_traces,
    ),
    Experiment(
        "workloads",
        "Workloads",
        workloads,
        (
            View("bare_us", "microseconds without reads", ratio=False),
            View("probed_us", "microseconds with reads"),
            View("cost", "{unit} for one of those reads"),
        ),
        roles=("by_read", "stock", "newer", "papifast", "stats"),
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "patterns",
        "A probe every microsecond",
        patterns,
        (View("slowdown_percent", "slowdown in percent"),),
        roles=("stock", "newer", "papifast", "stats"),
    ),
    Experiment(
        "programs",
        "Whole programs",
        whole_programs,
        WALL_TIME,
        PAIR,
        process_each=True,
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "conditions", "Pinning, co-runners and environment size", conditions, roles=PAIR, rigs=HOST
    ),
    Experiment(
        "retries", "Retries of the sequence lock", retries, (), ("floor",), ("hardware", "software")
    ),
    Experiment(
        "start-up",
        "Start-up",
        lambda _: [Case("the shortest PAPI program", "once")],
        WALL_TIME,
        ("stock", "papifast", "stats"),
        process_each=True,
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "no-papi",
        "A process without PAPI",
        lambda _: [Case("/bin/true", "")],
        WALL_TIME,
        PAIR,
        REAL_KERNEL,
        process_each=True,
        command=("/bin/true",),
        parse=parse_nothing,
    ),
    Experiment(
        "statistics",
        "The cost of statistics",
        statistics,
        roles=("stock", "papifast", "stats", "sampled", "floor"),
        rigs=COUNTERS,
    ),
    Experiment(
        "memory",
        "Resident memory",
        memory,
        (View("bytes", "bytes, PAPI's own included", ratio=False),),
        ("stock", "papifast", "stats"),
        COUNTERS,
        process_each=True,
        most_runs=1,
    ),
]
