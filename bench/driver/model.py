"""How an experiment is described, and where its figures are kept."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rigs import RIGS, Rig

Fields = dict[str, Any]


@dataclass(frozen=True)
class Condition:
    pinned: bool = True
    corunner: str = ""  # "spin" or "triad"
    padding: int = 0  # Bytes added to the environment, which move the stack.
    command: tuple[str, ...] = ("{programs}/papi_bench",)
    process: str = ""  # Only cases with equal conditions share a process, so this parts them.
    counts_system_calls: bool = False
    user_access: bool = True  # Whether a guest's kernel lets programs read counters.
    user_time: bool = True  # The simulator's cap_user_time.


@dataclass(frozen=True)
class Case:
    """A row of a table."""

    label: str
    trial: str | None  # As the PAPI contenders run it ("" for a command that takes none)...
    floor: str | None = None  # ...and as the floor does.
    condition: Condition = field(default_factory=Condition)
    absent: tuple[str, ...] = ()  # Roles that would show nothing new.


@dataclass(frozen=True)
class View:
    """A table: one field of every case and contender. "{unit}" stands for the rig's unit."""

    field: str
    caption: str
    ratio: bool = True
    rigs: tuple[str, ...] = ()  # Empty means all.
    plotted: bool = False  # A view with a ratio always is.


def parse_json_lines(output: str, cases: list[Case]) -> dict[str, Fields]:
    lines = [json.loads(line) for line in output.splitlines() if line.startswith('{"experiment"')]
    return {case.label: line for case, line in zip(cases, lines, strict=True)}


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    cases: Callable[[Rig], list[Case]]
    views: tuple[View, ...] = (View("cost", "{unit} a call"),)
    roles: tuple[str, ...] = ("by_read", "stock", "newer", "papifast", "stats", "floor")
    rigs: tuple[str, ...] = tuple(RIGS)
    process_each: bool = False  # Otherwise cases share a process, to save PAPI's start-up.
    most_runs: int | None = None  # For what does not vary.
    least_guest_runs: int = 1  # For what is long enough to catch the guest kernel's own work.
    parse: Callable[[str, list[Case]], dict[str, Fields]] = parse_json_lines

    def runs_on(self, rig: Rig, asked: int) -> int:
        if rig.name not in self.rigs:
            return 0
        runs = max(asked, self.least_guest_runs) if rig.is_guest else asked
        return min(runs, self.most_runs or runs)


@dataclass(frozen=True)
class Key:
    rig: str
    experiment: str
    case: str
    role: str
    field: str = "cost"


@dataclass
class Results:
    """One value a run for each key."""

    runs: dict[Key, list[float]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, key: Key, value: float) -> None:
        self.runs.setdefault(key, []).append(value)

    def median(self, key: Key) -> float:
        return statistics.median(self.runs[key])
