"""What a run leaves behind: JSON, Markdown, and the figures in README.md."""

import json
import platform
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import experiments
from builder import ROOT, BenchError
from model import Experiment, Key, Results, View
from rigs import ARM64_GUEST, GUESTS, X86_GUEST, Rig
from runner import CPUS
from tables import Tables, number, table
from targets import missed_targets_table, targets_table

README = ROOT / "bench/README.md"
BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"

ON_THE_HOST = {
    "calls": View("cost", "{unit} a call, two events"),
    "turns": View("cost", "{unit} a start+stop, sets in turn"),
    "high-level": View("cost", "{unit} a call, above the event sets"),
}
IN_A_GUEST = {
    "hot": View("with_loop", "instructions, with the caller's loop"),
    "region": View("instructions", "instructions in an empty region"),
}

PUBLISHED = [
    ["published: Haswell, cycles", "PAPI by rdpmc", "913 to 142: 6.43x", "7,604 to 7,318: 1.04x"],
    ["published: 14 machines", "PAPI by rdpmc", "2.6x to 10x", ""],
]


def needed_experiments() -> list[Experiment]:
    """For the figures and the targets, each only on the rigs where it counts."""
    guests, x86 = GUESTS, (X86_GUEST,)
    counters, host = ("hardware", "simulated"), ("hardware", "simulated", "software")
    wanted = {
        **dict.fromkeys(("calls", "visits"), host),
        **dict.fromkeys(("start-up", "no-papi"), ("software",)),
        "high-level": counters,
        "turns": counters + guests,
        **dict.fromkeys(("hot", "events", "region", "system-calls"), guests),
        **dict.fromkeys(("never-slower", "one-event", "multiplex"), guests),
        **dict.fromkeys(("monitor", "threads", "idle", "statistics", "memory"), x86),
    }
    return [replace(experiments.named(name), rigs=rigs) for name, rigs in wanted.items()]


def describe_host() -> dict[str, str | int]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    revision = "git describe --always --dirty 2>/dev/null"
    commit = subprocess.run(
        revision, shell=True, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False
    )
    return {
        "date": time.strftime("%Y-%m-%d"),
        "commit": commit.stdout.strip() or "unknown",
        "processor": model[1] if model else platform.machine(),
        "cpus": len(CPUS),
        "kernel": platform.release().split("-")[0],
    }


def beside_published(results: Results, rigs: list[Rig]) -> str:
    """The published ratios are of PAPI's read() path to its own user-space reads."""

    def ratio(rig: Rig, call: str, role: str) -> str:
        by_read = "stock" if rig.name == ARM64_GUEST else "by_read"
        slow, fast = (results.median(Key(rig.name, "calls", call, r)) for r in (by_read, role))
        return f"{number(slow)} to {number(fast)}: {number(slow / fast)}x"

    rows = []
    for rig in rigs:
        for role in ("newer" if rig.name == ARM64_GUEST else "stock", "papifast"):
            with suppress(KeyError):
                ratios = [ratio(rig, call, role) for call in ("read", "start+stop")]
                rows.append([f"{rig.name}, {rig.unit}", rig.contenders[role].label, *ratios])
    if not rows:
        return ""
    header = ["rig", "from PAPI by read() to", "read", "start+stop"]
    return f"### Beside the published figures\n\n{table(header, [*PUBLISHED, *rows], 2)}"


def preamble(results: Results, runs: int) -> list[str]:
    host = "Measured on {date} at commit {commit}: {processor}, {cpus} CPUs, Linux {kernel}."
    return [
        f"{host.format(**describe_host())} Runs on the host: {runs}.",
        "\n".join(f"- {note}" for note in dict.fromkeys(results.notes + results.problems)),
    ]


def by_events(results: Results, rig: Rig) -> str:
    def cell(case: str) -> str:
        ours, floor = (Key(rig.name, "events", case, role) for role in ("papifast", "floor"))
        if ours not in results.runs:
            return ""
        return f"{number(results.median(ours))} / {number(results.median(floor))}"

    counts = experiments.EVENT_COUNTS
    rows = [[call, *(cell(f"{call}, {n}") for n in counts)] for call in experiments.CALLS]
    header = ["papifast / floor, by events", *map(str, counts)]
    return table(header, rows) if any(row[1] for row in rows) else ""


def summary(tables: Tables, rigs: list[Rig], runs: int) -> str:
    """For README.md: the headline in each guest and on the host's best rig, and what missed."""
    parts = preamble(tables.results, runs)
    best = next((rig for rig in rigs if not rig.is_guest), None)
    for rig in (rig for rig in rigs if rig.is_guest or rig is best):
        parts.append(f"### {rig.title}")
        shown = dict(IN_A_GUEST if rig.is_guest else ON_THE_HOST)
        if rig.name == X86_GUEST:
            shown["monitor"] = experiments.named("monitor").views[0]
        if rig is best:
            shown["visits"] = View("visit_us", "microseconds, on another thread's set", ratio=False)
        for name, view in shown.items():
            brief = replace(experiments.named(name), roles=("stock", "papifast", "floor"))
            if name == "region":  # Its first row is among the hot figures.
                brief = replace(brief, cases=lambda rig: experiments.regions(rig)[1:])
            parts += tables.medians(rig, brief, view)
        if rig.is_guest:
            parts.append(by_events(tables.results, rig))
    parts.append(missed_targets_table(tables.results, rigs))
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(tables: Tables, rigs: list[Rig], chosen: list[Experiment], runs: int) -> str:
    parts = [
        *preamble(tables.results, runs),
        targets_table(tables.results, rigs),
        beside_published(tables.results, rigs),
    ]
    for rig in rigs:
        if text := tables.of_rig(rig, chosen, detailed=True):
            parts += [f"### {rig.title}", text]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_json(tables: Tables, rigs: list[Rig], path: Path) -> None:
    document = {
        "version": 1,
        "host": describe_host(),
        "rigs": {
            rig.name: {
                "title": rig.title,
                "unit": rig.unit,
                "contenders": {role: contender.label for role, contender in rig.contenders.items()},
            }
            for rig in rigs
        },
        "notes": list(dict.fromkeys(tables.results.notes)),
        "problems": tables.results.problems,
        "series": [
            {**asdict(key), "runs": runs, "against_stock": tables.comparisons.get(key)}
            for key, runs in tables.results.runs.items()
        ],
    }
    path.write_text(json.dumps(document) + "\n")


def update_readme(figures: str) -> None:
    before, begin, rest = README.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise BenchError(f"{README} lacks the lines {BEGIN} and {END}")
    README.write_text(f"{before}{BEGIN}\n\n{figures}\n{END}{after}")
