"""The project's targets, each set beside what this run measured."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import experiments
import logs
from model import Key, Results
from rigs import Rig
from tables import number, table

AT_LEAST, AT_MOST = "at least", "at most"
INSTRUCTIONS, SYSTEM_CALLS = " instructions", " system calls"
# Speed-ups over stock PAPI: what is required, then what is aimed at.
X86_SPEEDUPS = {"start+stop": (13, 20), "accum": (18,), "reset": (18,), "read": (1.35,)}
SPEEDUPS: dict[str, dict[str, tuple[float, ...]]] = {
    "hardware": X86_SPEEDUPS,
    "simulated": X86_SPEEDUPS,
    "guest": {"start+stop": (60,), "accum": (55,), "reset": (35,), "read": (28,)},
    "software": {"start+stop": (2,), "accum": (2,), "reset": (1.1,), "read": (1,)},
}
# In the guest: what start+stop costs when it runs through PAPI, with its system calls removed.
THROUGH_PAPI = 856
# What the preload may add to /bin/true: 138 us to load it, and 200 to look for PAPI.
NO_PAPI_US = 338


@dataclass(frozen=True)
class Target:
    what: str
    measure: Callable[[], float]  # Raises KeyError if this run has no such figure.
    sense: str
    bound: float
    unit: str = "x"


@dataclass(frozen=True)
class Figures:
    results: Results
    rig: Rig

    def of(self, experiment: str, case: str, role: str = "papifast", field: str = "cost") -> float:
        return self.results.median(Key(self.rig.name, experiment, case, role, field))

    def speedup(self, experiment: str, case: str, role: str = "papifast") -> float:
        return self.of(experiment, case, "stock") / self.of(experiment, case, role)

    def slowdown(self, case: str, experiment: str = "never-slower", field: str = "cost") -> float:
        return self.of(experiment, case, field=field) / self.of(experiment, case, "stock", field)

    def dearest(self, experiment: str, cases: list[str], roles: tuple[str, ...]) -> float:
        return max(1 / self.speedup(experiment, *pair) for pair in product(cases, roles))

    def ratio(self, experiment: str, case: str, other: str) -> float:
        return self.of(experiment, case) / self.of(experiment, other)

    def beyond(self, experiment: str, case: str, other: str, role: str = "papifast") -> float:
        return self.of(experiment, case) - self.of(experiment, other, role)

    def over_exported(self, call: str, way: str) -> float:
        added = self.beyond("ways", f"{call}, {way}", f"{call}, {experiments.EXPORTED}")
        return added / (2 if call == "start+stop" else 1)

    def over_floor(self, call: str, floor: str) -> float:
        return self.of("calls", call) / self.of("calls", floor, "floor")

    def added(self, experiment: str, case: str, field: str, role: str = "papifast") -> float:
        """Run by run, since a run's contenders are close in time."""
        base = "stock" if role == "papifast" else "papifast"
        ours, theirs = (
            self.results.runs[Key(self.rig.name, experiment, case, side, field)]
            for side in (role, base)
        )
        return statistics.median(a - b for a, b in zip(ours, theirs, strict=False))

    def growth(self, experiment: str, call: str, counts: tuple[int, ...]) -> float:
        costs = [self.of(experiment, f"{call}, {count}") for count in counts]
        return max(costs) / costs[0]

    def above_line(self, call: str) -> float:
        """The dearest set, against the straight line through the smallest and the largest."""
        costs = [self.of("events", f"{call}, {count}") for count in experiments.EVENT_COUNTS]
        slope = (costs[-1] - costs[0]) / (len(costs) - 1)
        return max(cost / (costs[0] + i * slope) for i, cost in enumerate(costs))

    def share_of_slowdown(self) -> float:
        case = next(iter(experiments.PATTERNS))
        ours, stock = (
            self.of("patterns", case, r, "slowdown_percent") for r in experiments.PAIR[::-1]
        )
        return 100 * ours / stock

    def beyond_timestamps(self) -> float:
        timestamps = self.of("statistics", "two timestamps", "floor")
        return self.added("statistics", "read", "cost", "stats") - timestamps


def least_and_aim(
    what: str, measure: Callable[[], float], sense: str, bounds: tuple[float, ...], unit: str = "x"
) -> Iterator[Target]:
    for bound, suffix in zip(bounds, ("", ", the aim"), strict=False):
        yield Target(what + suffix, measure, sense, bound, unit)


def call_targets(f: Figures) -> Iterator[Target]:
    for call, bounds in SPEEDUPS[f.rig.name].items():
        speedup = partial(f.speedup, "calls", call)
        yield from least_and_aim(f"{call}: speed-up", speedup, AT_LEAST, bounds)
    for call in ("read", "accum", "reset"):
        if f.rig.name == "guest":
            yield Target(call, partial(f.of, "calls", call), AT_MOST, 75, INSTRUCTIONS)
        elif f.rig.kind == "hardware" and call == "read":
            yield Target("read over the floor", partial(f.over_floor, call, call), AT_MOST, 1.1)
        if f.rig.kind == "hardware" and call != "read":
            fenced = partial(f.over_floor, call, call)
            yield Target(f"{call} over the fenced floor", fenced, AT_MOST, 1.1)
    if f.rig.name == "guest":
        region = partial(f.of, "region", "start to stop", field="instructions")
        yield from least_and_aim("an empty region", region, AT_MOST, (69, 50), INSTRUCTIONS)
        multiplexed = partial(f.speedup, "multiplex", "read")
        yield Target("read of ten multiplexed events: speed-up", multiplexed, AT_LEAST, 10)
        faults = partial(f.of, "first-read", "as it comes", field="faults")
        yield Target("a set's first read", faults, AT_MOST, 0, " page faults")
    else:
        bare = partial(f.over_floor, "read", "two bare counter reads")
        yield Target("read over two bare counter reads", bare, AT_MOST, 1.1)


def start_stop_targets(f: Figures) -> Iterator[Target]:
    if f.rig.name == "guest":
        pair = partial(f.of, "calls", "start+stop")
        yield from least_and_aim("start+stop", pair, AT_MOST, (200, 150), INSTRUCTIONS)
        derived = partial(f.of, "never-slower", "read, a derived event")
        yield from least_and_aim("read, a derived event", derived, AT_MOST, (120, 90), INSTRUCTIONS)
        # A reset has always been ours, and PAPI_state PAPI's.
        for call, role in (("state", "stock"), ("reset", "papifast")):
            rest = partial(f.beyond, "interleaved", f"start, {call}, stop", call, role)
            what = f"start, {call}, stop: beyond the {call}"
            yield Target(what, rest, AT_MOST, THROUGH_PAPI, INSTRUCTIONS)
    elif f.rig.kind == "hardware":
        resets = partial(f.ratio, "calls", "start+stop", "reset")
        yield Target("start+stop", resets, AT_MOST, 2.5, " resets")
        floor = partial(f.over_floor, "start+stop", "start+stop")
        yield Target("start+stop over two fenced floor reads, the aim", floor, AT_MOST, 1.1)


def turn_targets(f: Figures) -> Iterator[Target]:
    e = experiments
    pairs = [(e.EIGHT, e.TWO_FIT)] if f.rig.name == "simulated" else []
    if f.rig.name == "guest":
        for case, bounds in ((e.TWO_FIT, (100, 250)), (e.TWO_CROWDED, (5,))):
            speedup = partial(f.speedup, "turns", case)
            yield from least_and_aim(f"{case}: speed-up", speedup, AT_LEAST, bounds)
        # Sets that fit are set against two that fit, and the others against two that do not.
        pairs = [
            (e.SIX_SMALL, e.TWO_SMALL),
            (e.EIGHT, e.TWO_CROWDED),
            (e.EIGHT_CROWDED, e.TWO_CROWDED),
        ]
    for many, two in pairs:
        yield Target(f"{many} over {two}", partial(f.ratio, "turns", many, two), AT_MOST, 1.1)


def way_targets(f: Figures) -> Iterator[Target]:
    for call, way in product(experiments.EVERY_CALL, experiments.WAYS):
        if f.rig.name == "guest" and way != experiments.EXPORTED:
            added = partial(f.over_exported, call, way)
            yield Target(f"{call}, {way}: added to a call", added, AT_MOST, 10, INSTRUCTIONS)


def high_level_targets(f: Figures) -> Iterator[Target]:
    bounds = {experiments.BEGIN_END: 2.5}
    if f.rig.name != "guest":
        bounds["PAPI_get_real_usec"] = 4
    for case, bound in bounds.items():
        yield Target(f"{case}: speed-up", partial(f.speedup, "high-level", case), AT_LEAST, bound)


def system_call_targets(f: Figures) -> Iterator[Target]:
    e = experiments
    sampling = [case.label for case in e.with_handler() if not case.label.startswith("start")]
    none = (*e.EVERY_CALL, e.TWO_FIT, e.BEGIN_END, *e.RATES, *sampling)
    for case, bound in (dict.fromkeys(none, 0) | {e.TWO_CROWDED: 2}).items():
        made = partial(f.of, "system-calls", case, field="system_calls")
        yield Target(case, made, AT_MOST, bound, SYSTEM_CALLS)
    for awkward in (*e.without_user_access(), e.without_user_time()):
        added = partial(f.added, "system-calls", awkward.label, "system_calls")
        yield Target(f"{awkward.label}: beyond stock", added, AT_MOST, 0, SYSTEM_CALLS)
    case = e.without_user_time().label
    added = partial(f.added, "footprint", case, "counter_reads")
    yield Target(f"{case}: beyond stock", added, AT_MOST, 0, " counter reads")


def region_targets(f: Figures) -> Iterator[Target]:
    for case in experiments.region_uses():
        added = partial(f.added, "region", case.label, "instructions")
        what = f"an empty region, {case.label}: beyond stock"
        yield Target(what, added, AT_MOST, 0, INSTRUCTIONS)


def lone_event_targets(f: Figures) -> Iterator[Target]:
    for kind in experiments.LONE_EVENTS:
        cases = [c.label for c in experiments.one_event(f.rig) if c.condition.process == kind]
        dearest = partial(f.dearest, "one-event", cases, ("papifast", "unparked"))
        yield Target(f"one event, {kind}: dearest use over stock", dearest, AT_MOST, 1.05)


def program_targets(f: Figures) -> Iterator[Target]:
    for case in experiments.never_slower(f.rig):
        yield Target(
            f"{case.label}: cost over stock", partial(f.slowdown, case.label), AT_MOST, 1.05
        )
    multiplexed = partial(f.slowdown, "start+stop", "multiplex")
    yield Target("start+stop, multiplexed: cost over stock", multiplexed, AT_MOST, 1.05)
    unparked = partial(f.dearest, "multiplex", ["start+stop"], ("unparked",))
    yield Target(
        "start+stop, multiplexed, PAPIFAST_STOP=real: cost over stock", unparked, AT_MOST, 1.05
    )
    for case in experiments.whole_programs(f.rig):
        if f.rig.name == "guest" and case.label.startswith(experiments.TASKS):
            tasks = partial(f.slowdown, case.label, "programs", "wall_us")
            yield Target(f"{case.label}: cost over stock", tasks, AT_MOST, 1.05)
    # The guest has no clock rate, so it has no milliseconds.
    if f.rig.name != "guest":
        for experiment, program, bound in (
            ("start-up", "the shortest PAPI program", 1000),
            ("no-papi", "/bin/true", NO_PAPI_US),
            ("no-papi", experiments.MANY_SYMBOLS, 2000),
        ):
            added = partial(f.added, experiment, program, "wall_us")
            yield Target(f"start-up added to {program}", added, AT_MOST, bound, " us")
    if f.rig.kind == "hardware":
        what = "read then reset every microsecond: share of stock's slowdown"
        yield Target(what, f.share_of_slowdown, AT_MOST, 10, "%")
    for call in ("read", "accum", "reset"):
        lines = partial(f.of, "footprint", call, field="own_lines")
        yield Target(f"{call}: our own data", lines, AT_MOST, 2, " cache lines")
    yield Target(
        "memory added to a set",
        partial(f.added, "memory", "a set", "bytes"),
        AT_MOST,
        4096,
        " bytes",
    )


def scaling_targets(f: Figures) -> Iterator[Target]:
    if f.rig.kind != "hardware":
        return
    for call in ("start+stop", "read"):
        yield Target(
            f"{call}, 1 to 6 events: over a straight line",
            partial(f.above_line, call),
            AT_MOST,
            1.1,
        )
        threads = partial(f.growth, "threads", call, experiments.THREAD_COUNTS)
        yield Target(f"{call}, up to 64 threads: over one", threads, AT_MOST, 1.1)
        idle = partial(f.growth, "idle", call, experiments.IDLE_COUNTS)
        yield Target(f"{call}, up to 128 idle sets: over none", idle, AT_MOST, 1.1)


def statistics_targets(f: Figures) -> Iterator[Target]:
    def timestamps_when_off() -> float:
        ours, floor = (f.of("footprint", "read", r, "counter_reads") for r in ("papifast", "floor"))
        return ours - floor

    yield Target("statistics off: a read takes", timestamps_when_off, AT_MOST, 0, " timestamps")
    if f.rig.name != "guest":
        what = "statistics on: added to a read, beyond two timestamps"
        yield Target(what, f.beyond_timestamps, AT_MOST, 15, f" {f.rig.unit}")
    for call, role, bound in (
        ("start+stop", "stats", 8),
        ("accum", "stats", 10),
        ("read", "sampled", 1.15),
    ):
        what = f"{call}, {f.rig.contenders[role].label}: speed-up"
        yield Target(what, partial(f.speedup, "statistics", call, role), AT_LEAST, bound)
    for case, bound in (("a live thread", 256 * 1024), ("a thread that has ended", 64)):
        added = partial(f.added, "memory", case, "bytes", "stats")
        yield Target(f"statistics: memory for {case}", added, AT_MOST, bound, " bytes")


def rows_of(rig: str, targets: Iterator[Target] | list[Target]) -> Iterator[list[str]]:
    for target in targets:
        try:
            value = target.measure()
        except KeyError:
            continue
        met = value >= target.bound if target.sense == AT_LEAST else value <= target.bound
        wanted = f"{target.sense} {target.bound:,g}{target.unit}"
        yield [
            rig,
            target.what,
            wanted,
            number(value) + target.unit,
            "met" if met else "**missed**",
        ]


GROUPS = (
    call_targets,
    start_stop_targets,
    turn_targets,
    way_targets,
    high_level_targets,
    system_call_targets,
    region_targets,
    lone_event_targets,
    program_targets,
    scaling_targets,
    statistics_targets,
)
HEADER = ["rig", "what", "target", "measured"]


def judge(results: Results, rigs: list[Rig]) -> list[list[str]]:
    rows = [
        row
        for rig in rigs
        for group in GROUPS
        for row in rows_of(rig.name, group(Figures(results, rig)))
    ]
    merge = f"merging {logs.LOGS:,} logs"
    rows += rows_of(
        "host",
        [
            Target(merge, partial(results.median, logs.SECONDS), AT_MOST, 10, " s"),
            Target(merge, partial(results.median, logs.MEGABYTES), AT_MOST, 200, " MB"),
        ],
    )
    return rows


def missed_targets_table(results: Results, rigs: list[Rig]) -> str:
    rows = judge(results, rigs)
    missed = [row[:-1] for row in rows if row[-1] != "met"]
    count = f"### Missed targets\n\n{len(rows) - len(missed)} of {len(rows)} targets are met."
    return f"{count}\n\n{table(HEADER, missed, 3)}" if missed else count


def targets_table(results: Results, rigs: list[Rig]) -> str:
    rows = judge(results, rigs)
    if not rows:
        return ""
    missed = sum(row[-1] != "met" for row in rows)
    listing = table([*HEADER, ""], rows, 3)
    return f"### Targets\n\n{len(rows) - missed} met, {missed} missed.\n\n{listing}"
