"""The project's targets, each set beside what this run measured."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import experiments
import logs
from experiments import BEGIN_END, CALLS, EMPTY_REGION, IN_TURN
from model import Key, Results
from rigs import ARM64_GUEST, X86_GUEST, Rig
from tables import number, table

AT_LEAST, AT_MOST = "at least", "at most"
INSTRUCTIONS = " instructions"
# Over stock PAPI, on the host.
X86_SPEEDUPS = {"start+stop": 13, "accum": 18, "reset": 18, "read": 1.35}
SPEEDUPS: dict[str, dict[str, float]] = {
    "hardware": X86_SPEEDUPS,
    "simulated": X86_SPEEDUPS,
    "software": {"start+stop": 2, "accum": 2},
}
# Instructions, with the caller's loop.
CEILINGS: dict[str, dict[str, float]] = {
    X86_GUEST: {
        "start+stop": 142,
        "read": 65,
        "accum": 82,
        "reset": 64,
        EMPTY_REGION: 64,
        IN_TURN: 234,
    },
    ARM64_GUEST: {
        "start+stop": 135,
        "read": 59,
        "accum": 68,
        "reset": 59,
        EMPTY_REGION: 63,
        IN_TURN: 208,
    },
}
# The same for the other hot uses, which share a target: on x86, and on arm64.
OTHER_CEILINGS = {
    "read_ts": (86, 74),
    "start+stop, a derived event": (227, 186),
    "read, a derived event": (114, 93),
    "accum, a derived event": (133, 100),
    "reset, a derived event": (92, 75),
    "start+stop, libpapi.a": (158, 135),
    "read, libpapi.a": (74, 59),
    "accum, libpapi.a": (92, 68),
    "reset, libpapi.a": (71, 59),
    BEGIN_END: (1999, 1620),
}
# What the preload may add to /bin/true: 138 us to load it, and 200 to look for PAPI.
NO_PAPI_US = 338

Measure = Callable[[], float]  # Raises KeyError if this run has no such figure.


@dataclass(frozen=True)
class Target:
    what: str
    measures: Mapping[str, Measure]  # By case. The worst is judged, and named.
    sense: str
    bound: float
    unit: str = "x"


def each(measure: Callable[[str], float], cases: Iterable[str]) -> dict[str, Measure]:
    return {case: partial(measure, case) for case in cases}


def only(measure: Callable[..., float], *arguments: object) -> dict[str, Measure]:
    return {"": partial(measure, *arguments)}


@dataclass(frozen=True)
class Figures:
    results: Results
    rig: Rig

    def of(self, experiment: str, case: str, role: str = "papifast", field: str = "cost") -> float:
        return self.results.median(Key(self.rig.name, experiment, case, role, field))

    def instructions(self, case: str) -> float:
        """The fraction is the clock's coarseness."""
        return round(self.of("hot", case, field="with_loop"))

    def cases(self, experiment: str) -> list[str]:
        return [case.label for case in experiments.named(experiment).cases(self.rig)]

    def over(
        self, experiment: str, case: str, base: str = "stock", role: str = "papifast"
    ) -> float:
        return self.of(experiment, case, role) / self.of(experiment, case, base)

    def speedup(self, experiment: str, case: str, role: str = "papifast") -> float:
        return self.over(experiment, case, role, "stock")

    def added(self, experiment: str, case: str, field: str, role: str = "papifast") -> float:
        """Run by run, since a run's contenders are close in time."""
        base = "stock" if role == "papifast" else "papifast"
        ours, theirs = (
            self.results.runs[Key(self.rig.name, experiment, case, side, field)]
            for side in (role, base)
        )
        return statistics.median(a - b for a, b in zip(ours, theirs, strict=False))

    def growth(self, experiment: str, counts: tuple[int, ...], call: str) -> float:
        costs = [self.of(experiment, f"{call}, {count}") for count in counts]
        return max(costs) / costs[0]


def host_targets(f: Figures) -> Iterator[Target]:
    for call, bound in SPEEDUPS.get(f.rig.name, {}).items():
        yield Target(f"{call}: speed-up", only(f.speedup, "calls", call), AT_LEAST, bound)
    if f.rig.name == "software":
        for experiment, program, bound in (
            ("start-up", "the shortest PAPI program", 1000),
            ("no-papi", "/bin/true", NO_PAPI_US),
        ):
            added = only(f.added, experiment, program, "wall_us")
            yield Target(f"start-up added to {program}", added, AT_MOST, bound, " us")


def hot_targets(f: Figures) -> Iterator[Target]:
    if not f.rig.is_guest:
        return
    for case, bound in CEILINGS[f.rig.name].items():
        yield Target(case, only(f.instructions, case), AT_MOST, bound, INSTRUCTIONS)

    def excess(case: str) -> float:
        return f.instructions(case) - OTHER_CEILINGS[case][f.rig.name == ARM64_GUEST]

    others = each(excess, OTHER_CEILINGS)
    yield Target("any other hot use: beyond its ceiling", others, AT_MOST, 0, INSTRUCTIONS)
    for call in CALLS if f.rig.name == X86_GUEST else ():
        cases = (f"{call}, {count}" for count in experiments.EVENT_COUNTS)
        floors = each(partial(f.over, "events", base="floor"), cases)
        yield Target("1 to 6 events: over the floor", floors, AT_MOST, 1.1)
    hot = (*experiments.EVERY_CALL, experiments.TWO_FIT, BEGIN_END)
    made = each(partial(f.of, "system-calls", field="system_calls"), hot)
    yield Target("system calls in a hot call", made, AT_MOST, 0, "")


def bounded_targets(f: Figures) -> Iterator[Target]:
    """What is not hot need only stay near stock."""
    if not f.rig.is_guest:
        return
    costs = {}
    for name in ("never-slower", "one-event", "multiplex", "turns"):
        experiment = experiments.named(name)
        for case in experiment.cases(f.rig):
            roles = {*experiment.roles} & {*f.rig.contenders} - {*case.absent}
            base = "by_read" if "by_read" in roles else "stock"
            for role, suffix in (("papifast", ""), ("unparked", ", PAPIFAST_STOP=real")):
                if role in roles:
                    costs[f"{name}: {case.label}{suffix}"] = partial(
                        f.over, name, case.label, base, role
                    )
    yield Target("any other use: cost over stock", costs, AT_MOST, 1.25)
    regions = each(partial(f.added, "region", field="instructions"), f.cases("region"))
    yield Target("any empty region: beyond stock", regions, AT_MOST, 200, INSTRUCTIONS)


def thread_targets(f: Figures) -> Iterator[Target]:
    # One CPU hides a wait for the others, so the host judges the first visits.
    if f.rig.name == "software":
        added = each(partial(f.added, "visits", field="visit_us"), f.cases("visits"))
        yield Target("a first visit: beyond stock", added, AT_MOST, 50, " us")
    if f.rig.name == X86_GUEST:
        watched = each(partial(f.of, "monitor", field="watched_over_alone"), f.cases("monitor"))
        yield Target("the owner's calls beside a monitor", watched, AT_MOST, 1.02)
        growth = {
            f"{call}, {name}": partial(f.growth, name, counts, call)
            for name, counts in experiments.SCALES.items()
            for call in ("start+stop", "read")
        }
        yield Target("among 64 threads or 128 idle sets", growth, AT_MOST, 1.1)


def statistics_targets(f: Figures) -> Iterator[Target]:
    if f.rig.name != X86_GUEST:
        return
    edges = each(partial(f.speedup, "statistics", role="stats"), CALLS.keys() - {"read"})
    yield Target("with statistics: speed-up, read apart", edges, AT_LEAST, 10)
    added = only(f.added, "memory", "a live thread", "bytes", "stats")
    yield Target("with statistics: memory for a thread", added, AT_MOST, 256 * 1024, " bytes")


def rows_of(rig: str, targets: Iterable[Target]) -> Iterator[list[str]]:
    for target in targets:
        values = {}
        for case, measure in target.measures.items():
            with suppress(KeyError):
                values[case] = measure()
        if not values:
            continue
        sign = -1 if target.sense == AT_LEAST else 1
        worst = max(values, key=lambda case: sign * values[case])
        misses = sum(sign * value > sign * target.bound for value in values.values())
        share = f"{misses} of {len(values)} miss; " if misses else ""
        yield [
            rig,
            f"{target.what} ({share}worst: {worst})" if worst else target.what,
            f"{target.sense} {target.bound:,g}{target.unit}",
            number(values[worst]) + target.unit,
            "**missed**" if misses else "met",
        ]


GROUPS = (host_targets, hot_targets, bounded_targets, thread_targets, statistics_targets)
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
            Target(merge, only(results.median, logs.SECONDS), AT_MOST, 10, " s"),
            Target(merge, only(results.median, logs.MEGABYTES), AT_MOST, 200, " MB"),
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
