"""Every experiment, as a table of cases. programs/main.c defines the words of a trial."""

import re
from dataclasses import replace
from pathlib import Path

from builder import PROGRAMS
from footprint import parse_traces
from model import Case, Condition, Experiment, Fields, View, parse_json_lines
from rigs import ARM64_GUEST, GUESTS, IS_X86, X86_GUEST, Rig

CALLS = {"start+stop": "start_stop", "read": "read", "accum": "accum", "reset": "reset"}
FLOORS = {
    "start+stop": "two_fenced_floors",
    "read": "floor",
    "accum": "fenced_floor",
    "reset": "fenced_floor",
}
EVENT_COUNTS = range(1, 7)
SCALES = {"threads": (1, 4, 16, 64), "idle": (0, 16, 128)}
PAIR = ("stock", "papifast")
HOST = ("hardware", "simulated", "software")
COUNTERS = ("hardware", "simulated", *GUESTS)
REAL_KERNEL = ("hardware", *GUESTS, "software")
UNPINNED = Condition(pinned=False)
NO_USER_ACCESS = Condition(user_access=False)
NO_USER_TIME = Condition(user_time=False)
EXPORTED, BY_HANDLE = "exported", "dlsym on a handle"
WAYS = {
    way: Condition(command=(f"{{programs}}/{program}",))
    for way, program in (
        (EXPORTED, "papi_bench"),
        ("libpapi.a", "papi_bench_static"),
        (BY_HANDLE, "papi_bench_handle"),
        ("RTLD_DEEPBIND", "papi_bench_deep"),
    )
}
EVERY_CALL = {**CALLS, "read_ts": "read_ts"}
TWO_FIT, TWO_CROWDED = "two sets that fit", "two sets of four that do not fit"
EIGHT, EIGHT_CROWDED = "eight sets", "eight sets of four"
TWO_SMALL, SIX_SMALL = "two one-event sets", "six one-event sets"
EMPTY_REGION, IN_TURN = "an empty region's count", "start+stop, two sets in turn"
BEGIN_END = "PAPI_hl_region_begin and _end"
RATES = {"PAPI_ipc": "ipc", "PAPI_epc": "epc", "PAPI_flops_rate": "flops_rate"}
TASKS = "a set per task (StarPU)"
MANY_SYMBOLS = "a program with 100,000 symbols"
PATTERNS = {
    "read, reset (TAU)": ("probe_read_reset", 10000),
    "read, reset, PAPI_num_events (Caliper)": ("probe_read_reset_count", 10000),
    "read (Extrae, GPTL, Score-P, APEX)": ("probe_read", 10000),
    "accum (Extrae in burst mode)": ("probe_accum", 10000),
    "start and stop (by hand)": ("probe_start_stop", 10000),
    BEGIN_END: ("probe_high_level", 1000),
    TASKS: ("probe_task", 400),
}
LONG_BUDGET = "budget_us=15000"  # Opens and mappings leave the kernel work that it does in bursts.
LONE_EVENTS = {
    "pinned": "",
    "multiplexed": ",kind=multiplexed",
    "with an overflow handler": ",overflow=1",
    "inherited": ",inherit=1",
    "attached": ",attach=1",
    "inherited and multiplexed": ",inherit=1,kind=multiplexed",
}
CONDITIONS = {
    f"{'pinned' if pinned else 'unpinned'}, {neighbour}": Condition(pinned, corunner)
    for neighbour, corunner in (("idle", ""), ("CPU-bound", "spin"), ("memory-bound", "triad"))
    for pinned in (True, False)
} | {f"environment +{size} bytes": Condition(padding=size) for size in (1000, 2500)}


def four_calls(suffix: str, parameters: str) -> list[Case]:
    return [
        Case(label + suffix, call + parameters, FLOORS[label] + parameters)
        for label, call in CALLS.items()
    ]


def without_floor(cases: list[Case], condition: Condition | None = None) -> list[Case]:
    return [Case(case.label, case.trial, None, condition or case.condition) for case in cases]


def brief(rig: Rig) -> str:
    """A guest's counts repeat, so a few batches are enough."""
    return f",budget_us={200 if rig.is_guest else 700}"


def calls(rig: Rig) -> list[Case]:
    budget = ",budget_us=4000"
    cases = [*four_calls("", budget), Case("read_ts", "read_ts" + budget)]
    if rig.kind == "hardware":
        cases.append(Case("two bare counter reads", None, "two_counters"))
    return cases


def regions(rig: Rig) -> list[Case]:
    cases = [
        Case("start to stop", "empty_start_stop"),
        Case("read to read", "empty_read", "empty_floor"),
    ]
    return cases + (region_uses() if rig.kind == "hardware" else [])


def region_uses() -> list[Case]:
    instructions = ",events=1,skip=1"
    return [
        Case("one event, refilled each time", "empty_refilled" + instructions),
        Case("one event, two sets in turn", "empty_turns,sets=2" + instructions),
        Case("one event and a software event", "empty_start_stop,software=1" + instructions),
        Case("one event, inherited", "empty_start_stop,inherit=1" + instructions),
        Case("four multiplexed events", "empty_start_stop,kind=multiplexed,events=4"),
    ]


def turns(rig: Rig) -> list[Case]:
    """Only the guests are known to have too few counters for two sets of four."""
    shapes = {TWO_FIT: (2, 2), EIGHT: (8, 2)}
    if rig.is_guest:
        shapes |= {TWO_CROWDED: (2, 4), EIGHT_CROWDED: (8, 4), TWO_SMALL: (2, 1), SIX_SMALL: (6, 1)}
    return [
        Case(label, f"turns,sets={sets},events={events},warmup=40")
        for label, (sets, events) in shapes.items()
    ]


def interleaved(_: Rig) -> list[Case]:
    return [
        Case("start, state, stop", "start_state_stop"),
        Case("state", "state"),
        Case("start, reset, stop", "start_reset_stop"),
        Case("reset", "reset"),
    ]


def has_program(rig: Rig, condition: Condition) -> bool:
    """A site's PAPI may come without libpapi.a."""
    return rig.name == ARM64_GUEST or Path(condition.command[0].format(programs=PROGRAMS)).exists()


def ways(rig: Rig) -> list[Case]:
    return [
        Case(f"{label}, {way}", f"{call},budget_us=1000", None, condition)
        for label, call in EVERY_CALL.items()
        for way, condition in WAYS.items()
        if has_program(rig, condition)
    ]


def high_level(rig: Rig) -> list[Case]:
    """A guest's CPU has no floating-point events."""
    rates = [name for name in RATES if not rig.is_guest or name != "PAPI_flops_rate"]
    return [
        Case(BEGIN_END, "high_level,budget_us=500"),
        Case("PAPI_get_real_usec", "real_usec,budget_us=500"),
        *(Case(name, f"{RATES[name]},budget_us=1000") for name in rates),
    ]


def hot(rig: Rig) -> list[Case]:
    """What real tools make hot, in few processes, since this is run again and again in tuning."""
    budget = brief(rig)
    archive = WAYS["libpapi.a"]
    linked = without_floor(four_calls(", libpapi.a", budget), archive)
    return [
        *four_calls("", budget),
        Case("read_ts", f"read_ts{budget}"),
        Case(EMPTY_REGION, "empty_start_stop"),
        Case(IN_TURN, f"turns,sets=2,warmup=40{budget}"),
        *without_floor(four_calls(", a derived event", f",kind=derived,events=1{budget}")),
        *(linked if has_program(rig, archive) else []),
        *without_floor(four_calls(", software events", ",kind=software,budget_us=2000")),
        Case(BEGIN_END, "high_level,budget_us=500"),
    ]


def visits(_: Rig) -> list[Case]:
    denied = replace(UNPINNED, command=("{programs}/without-membarrier", *UNPINNED.command))
    return [
        Case(label + suffix, trial, None, condition)
        for suffix, condition in (("", UNPINNED), (", membarrier denied", denied))
        for label, trial in (("first read", "visit_read"), ("first fork", "visit_fork"))
    ]


def monitored(_: Rig) -> list[Case]:
    return [
        Case(label, f"monitored_{CALLS[label]},budget_us=10000", None, UNPINNED)
        for label in ("start+stop", "read")
    ]


def awkward(what: str, parameters: str, condition: Condition | None = None) -> list[Case]:
    """The four calls, in a process of their own.

    The guest's kernel refills its random numbers every 64 system calls, so batches must be long."""
    cases = four_calls(f", {what}", f"{parameters},budget_us=5000")
    return without_floor(cases, replace(condition or Condition(), process=what))


def with_baseline(case: Case) -> Case:
    """papifast leaves these sets to PAPI's read() path, and is held to that."""
    forwarded = any(
        f"{option}=1" in str(case.trial) for option in ("overflow", "attach", "inherit")
    )
    absent = ("unparked",) if forwarded else ()
    return replace(
        case, absent=absent if forwarded and case.condition.user_access else (*absent, "by_read")
    )


def with_handler() -> list[Case]:
    return awkward("with an overflow handler", ",overflow=1")


def without_user_access() -> list[Case]:
    task = Case("a set per task, user access off", "task,warmup=40,budget_us=5000")
    return [
        *awkward("user access off", "", NO_USER_ACCESS),
        replace(task, condition=NO_USER_ACCESS),
    ]


def reopened() -> list[Case]:
    """Sets that PAPI still opens anew for each region."""
    trials = {
        "alternating two sets with overflow handlers": "turns,sets=2,overflow=1",
        "a set per task, with an overflow handler": "task,overflow=1",
        "alternating two inherited one-event sets, beside others": (
            "turns,sets=2,events=1,inherit=1,idle=4"
        ),
    }
    return [
        Case(label, f"{trial},warmup=40,{LONG_BUDGET}", None, Condition(process=label))
        for label, trial in trials.items()
    ]


def without_user_time() -> Case:
    label = "read, eight multiplexed events, cap_user_time 0"
    return Case(label, "read,kind=multiplexed,events=8", None, NO_USER_TIME)


def never_slower(rig: Rig) -> list[Case]:
    trials = {
        "alternating two sets": "turns,sets=2,warmup=20",
        "alternating two one-event sets": "turns,sets=2,events=1,warmup=20",
        "a set per task": "task,warmup=40",
    }
    cases = [
        Case(label, f"{trial},budget_us=5000", None, Condition(process=label))
        for label, trial in trials.items()
    ]
    cases.append(Case("reads that bypass the wrappers", "read,warmup=2000", None, WAYS[BY_HANDLE]))
    if rig.kind == "software":
        cases += awkward("one software event", ",events=1,skip=1")
    else:
        cases += with_handler()
        cases += awkward("inherited, beside other sets", ",inherit=1,idle=4")
    if rig.is_guest:
        cases += without_user_access() + reopened()
    if rig.name == "simulated":
        cases.append(without_user_time())
    return [with_baseline(case) for case in cases]


def one_event(_: Rig) -> list[Case]:
    """The dearest uses: with more events, papifast has more system calls to save."""
    uses = {label: f"{call},budget_us=5000" for label, call in CALLS.items()}
    uses["two sets in turn"] = f"turns,sets=2,{LONG_BUDGET}"
    uses["a set per task"] = f"task,{LONG_BUDGET}"
    cases = [
        Case(
            f"{label}, {kind}{suffix}",
            f"{use},events=1{parameters},warmup=40",
            None,
            replace(condition, process=kind),
        )
        for suffix, condition in (("", Condition()), (", user access off", NO_USER_ACCESS))
        for kind, parameters in LONE_EVENTS.items()
        for label, use in uses.items()
    ]
    return [with_baseline(case) for case in cases]


def system_calls(rig: Rig) -> list[Case]:
    cases = [
        *(Case(label, call) for label, call in EVERY_CALL.items()),
        *turns(rig),
        *high_level(rig),
        *with_handler(),
        *(without_user_access() if rig.is_guest else []),
        *([without_user_time()] if rig.name == "simulated" else []),
    ]
    return [
        Case(c.label, f"{c.trial},marked=50", None, replace(c.condition, counts_system_calls=True))
        for c in cases
    ]


def multiplexed(_: Rig) -> list[Case]:
    return without_floor(four_calls("", ",kind=multiplexed,events=10"))


def events(rig: Rig) -> list[Case]:
    by_count = [four_calls(f", {n}", f",events={n}{brief(rig)}") for n in EVENT_COUNTS]
    return [case for same_call in zip(*by_count, strict=True) for case in same_call]


def scaling(parameter: str, condition: Condition) -> list[Case]:
    return [
        Case(
            f"{label}, {n}",
            f"{CALLS[label]},{parameter}={n},warmup=20,budget_us=4000",
            None,
            condition,
        )
        for label in ("start+stop", "read")
        for n in SCALES[parameter]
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
        (34, 128, 10000, 64) if rig.is_guest else (102, 1250, 300000, 192)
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
    shrink = 4 if rig.is_guest else 1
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
    cases = without_floor(four_calls("", ",budget_us=4000"))
    return [*cases, Case("two timestamps", None, "two_timestamps")]


def memory(_: Rig) -> list[Case]:
    return [
        Case("a set", "memory_per_set,size=128", None, UNPINNED),
        Case("a live thread", "memory_per_live_thread,size=32", None, UNPINNED),
        Case("a thread that has ended", "memory_per_dead_thread,size=100", None, UNPINNED),
    ]


def footprints(rig: Rig) -> list[Case]:
    cases = [
        Case(label, f"trace_{call}", "trace_floor" if call == "read" else None)
        for label, call in CALLS.items()
    ]
    if rig.name == "simulated":
        case = without_user_time()
        cases.append(replace(case, trial=f"trace_{case.trial}"))
    return cases


def without_papi(rig: Rig) -> list[Case]:
    if rig.is_guest:
        return []  # Its own commands are static, and ignore a preload.
    commands = {"/bin/true": "/bin/true", MANY_SYMBOLS: "{programs}/many_symbols"}
    return [Case(label, "", None, Condition(command=(path,))) for label, path in commands.items()]


PAPI_COST = Condition(command=("papi_cost", "-p", "-t", "3000"))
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


def parse_hot(output: str, cases: list[Case]) -> dict[str, Fields]:
    """A region's count shares the table of the calls' costs: both are instructions."""
    rows = parse_json_lines(output, cases)
    if "instructions" in rows.get(EMPTY_REGION, {}):
        rows[EMPTY_REGION]["with_loop"] = rows[EMPTY_REGION]["instructions"]
    return rows


def parse_nothing(_: str, cases: list[Case]) -> dict[str, Fields]:
    return {case.label: {} for case in cases}


WALL_TIME = (View("wall_us", "microseconds from exec to exit"),)
LONG_GUEST_RUNS = 3
FEWER_RUNS = 11  # For what takes long, and has no target near its noise.

ALL = [
    Experiment("calls", "Each call, two events", calls),
    Experiment(
        "hot",
        "Every hot use",
        hot,
        (View("with_loop", "{unit}, with the caller's loop"),),
        (*PAIR, "floor"),
        GUESTS,
        parse=parse_hot,
    ),
    Experiment(
        "region",
        "What an empty region counts",
        regions,
        (
            View("instructions", "instructions", rigs=("hardware", *GUESTS)),
            View("first_event", "cycles", rigs=("hardware",)),
            View("first_event", "nanoseconds of task clock", rigs=("software",)),
        ),
        rigs=REAL_KERNEL,
    ),
    Experiment(
        "papi_cost",
        "Debian's papi_cost",
        lambda _: [Case(label, "", None, PAPI_COST) for label in PAPI_COST_ROWS],
        (
            # Its clock can be too coarse for the median of a quick call.
            View("mean", "its mean, in cycles, clock included", rigs=("hardware", "simulated")),
            View("mean", "its mean, in instructions, clock included", rigs=(X86_GUEST,)),
            View("mean", "its mean, in ticks of 16 instructions", rigs=(ARM64_GUEST,)),
        ),
        roles=("by_read", "stock", "papifast", "stats"),
        rigs=COUNTERS,
        most_runs=FEWER_RUNS,
        parse=parse_papi_cost,
    ),
    Experiment("turns", "Sets in turn", turns, (View("cost", "{unit} a start+stop"),), PAIR),
    Experiment(
        "interleaved",
        "Another call between start and stop",
        interleaved,
        roles=PAIR,
        rigs=COUNTERS,
        most_runs=FEWER_RUNS,
    ),
    Experiment(
        "ways",
        "Ways into PAPI",
        ways,
        roles=(*PAIR, "unpatched"),
        rigs=COUNTERS,
        most_runs=FEWER_RUNS,
    ),
    Experiment(
        "high-level",
        "High-level calls and timers",
        high_level,
        roles=PAIR,
        rigs=COUNTERS,
    ),
    Experiment(
        "system-calls",
        "System calls",
        system_calls,
        (View("system_calls", "system calls a call, or a start+stop", ratio=False),),
        PAIR,
        COUNTERS,
        most_runs=1,
    ),
    Experiment("never-slower", "Awkward callers", never_slower, roles=("by_read", *PAIR)),
    Experiment(
        "one-event",
        "Sets of one event",
        one_event,
        roles=("by_read", *PAIR, "unparked"),
        rigs=GUESTS,
    ),
    Experiment(
        "multiplex",
        "Ten multiplexed events",
        multiplexed,
        roles=("stock", "newer", "papifast", "unparked", "stats"),
        rigs=COUNTERS,
    ),
    Experiment(
        "events", "By number of events", events, roles=("stock", "newer", "papifast", "floor")
    ),
    Experiment(
        "threads",
        "By number of threads",
        lambda _: scaling("threads", UNPINNED),
        roles=PAIR,
    ),
    Experiment(
        "visits",
        "Meeting another thread's running set",
        visits,
        (View("visit_us", "microseconds", ratio=False),),
        PAIR,
        process_each=True,
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "monitor",
        "Beside a thread that reads the set at 1 kHz",
        monitored,
        (View("watched_over_alone", "the owner's mean cost, over that when unread", ratio=False),),
        PAIR,
        most_runs=FEWER_RUNS,
    ),
    Experiment(
        "idle",
        "By number of idle sets",
        lambda _: scaling("idle", Condition()),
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
        most_runs=FEWER_RUNS,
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
            View("counter_reads", "reads of a counter or of the clock", ratio=False),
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
            View("cost", "{unit} for one of those reads", ratio=False, plotted=True),
        ),
        roles=("by_read", "stock", "newer", "papifast", "stats"),
        most_runs=FEWER_RUNS,
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "patterns",
        "A probe every microsecond",
        patterns,
        (View("slowdown_percent", "slowdown in percent", ratio=False, plotted=True),),
        roles=("stock", "newer", "papifast", "stats"),
        most_runs=FEWER_RUNS,
    ),
    Experiment(
        "programs",
        "Whole programs",
        whole_programs,
        WALL_TIME,
        PAIR,
        process_each=True,
        most_runs=FEWER_RUNS,
        least_guest_runs=LONG_GUEST_RUNS,
    ),
    Experiment(
        "conditions",
        "Pinning, co-runners and environment size",
        conditions,
        roles=PAIR,
        rigs=HOST,
        most_runs=FEWER_RUNS,
    ),
    Experiment(
        "retries",
        "Retries of the sequence lock",
        retries,
        (),
        ("floor",),
        ("hardware", "software"),
        most_runs=FEWER_RUNS,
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
        without_papi,
        WALL_TIME,
        PAIR,
        REAL_KERNEL,
        process_each=True,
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


def named(name: str) -> Experiment:
    return next(experiment for experiment in ALL if experiment.name == name)
