"""The project's targets, each set beside what this run measured."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import experiments
import logs
from model import Key, Results
from rigs import Rig
from tables import number, table

AT_LEAST, AT_MOST = "at least", "at most"
# Speed-ups over stock PAPI: what is required, then what is aimed at.
X86_SPEEDUPS = {"start+stop": (13, 20), "accum": (18,), "reset": (18,), "read": (1.35,)}
SPEEDUPS: dict[str, dict[str, tuple[float, ...]]] = {
    "hardware": X86_SPEEDUPS,
    "simulated": X86_SPEEDUPS,
    "guest": {"start+stop": (14, 20), "accum": (55,), "reset": (35,), "read": (28,)},
    "software": {"start+stop": (2,), "accum": (2,), "reset": (1.1,), "read": (1,)},
}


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

    def slowdown(self, case: str, experiment: str = "never-slower") -> float:
        return 1 / self.speedup(experiment, case)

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


def call_targets(f: Figures) -> Iterator[Target]:
    for call, bounds in SPEEDUPS[f.rig.name].items():
        for bound, suffix in zip(bounds, ("", ", the aim"), strict=False):
            yield Target(
                f"{call}: speed-up{suffix}", partial(f.speedup, "calls", call), AT_LEAST, bound
            )
    for call in ("read", "accum", "reset"):
        if f.rig.name == "guest":
            yield Target(call, partial(f.of, "calls", call), AT_MOST, 75, " instructions")
        elif f.rig.kind == "hardware":
            yield Target(
                f"{call} over the floor", partial(f.over_floor, call, "read"), AT_MOST, 1.1
            )
    if f.rig.name == "guest":
        region = partial(f.of, "region", "start to stop", field="second_event")
        yield Target("an empty region", region, AT_MOST, 110, " instructions")
        yield Target("an empty region, the aim", region, AT_MOST, 70, " instructions")
        multiplexed = partial(f.speedup, "multiplex", "read")
        yield Target("read of ten multiplexed events: speed-up", multiplexed, AT_LEAST, 10)
        faults = partial(f.of, "first-read", "as it comes", field="faults")
        yield Target("a set's first read", faults, AT_MOST, 0, " page faults")
    else:
        bare = partial(f.over_floor, "read", "two bare counter reads")
        yield Target("read over two bare counter reads", bare, AT_MOST, 1.1)


def program_targets(f: Figures) -> Iterator[Target]:
    for case in experiments.never_slower(f.rig):
        yield Target(
            f"{case.label}: cost over stock", partial(f.slowdown, case.label), AT_MOST, 1.05
        )
    multiplexed = partial(f.slowdown, "start+stop", "multiplex")
    yield Target("start+stop, multiplexed: cost over stock", multiplexed, AT_MOST, 1.05)
    # The guest has no clock rate, so it has no milliseconds.
    if f.rig.name != "guest":
        for experiment, program in (
            ("start-up", "the shortest PAPI program"),
            ("no-papi", "/bin/true"),
        ):
            added = partial(f.added, experiment, program, "wall_us")
            yield Target(f"start-up added to {program}", added, AT_MOST, 1000, " us")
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


def targets_table(results: Results, rigs: list[Rig]) -> str:
    rows = [
        row
        for rig in rigs
        for group in (call_targets, program_targets, scaling_targets, statistics_targets)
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
    if not rows:
        return ""
    missed = sum(row[-1] != "met" for row in rows)
    listing = table(["rig", "what", "target", "measured", ""], rows, 3)
    return f"### Targets\n\n{len(rows) - missed} met, {missed} missed.\n\n{listing}"
