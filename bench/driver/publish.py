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
from rigs import Rig
from runner import CPUS
from tables import Tables, number, table
from targets import missed_targets_table, targets_table

README = ROOT / "bench/README.md"
BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"

HEADLINES = {
    "calls": View("cost", "{unit} a call, two events"),
    "turns": View("cost", "{unit} a start+stop, sets in turn"),
    "high-level": View("cost", "{unit} a call, above the event sets"),
    "region": View("instructions", "instructions in an empty region"),
}

PUBLISHED = [
    ["published: Haswell, cycles", "PAPI by rdpmc", "913 to 142: 6.43x", "7,604 to 7,318: 1.04x"],
    ["published: 14 machines", "PAPI by rdpmc", "2.6x to 10x", ""],
]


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
        by_read = "stock" if rig.name == "guest" else "by_read"
        slow, fast = (results.median(Key(rig.name, "calls", call, r)) for r in (by_read, role))
        return f"{number(slow)} to {number(fast)}: {number(slow / fast)}x"

    rows = []
    for rig in rigs:
        for role in ("newer" if rig.name == "guest" else "stock", "papifast"):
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


def summary(tables: Tables, rigs: list[Rig], runs: int) -> str:
    """For README.md: the headline on the best rig of the host and in the guest, and what missed."""
    parts = preamble(tables.results, runs)
    best = [rig for rig in rigs[:1] if rig.name != "guest"]
    for rig in best + [rig for rig in rigs if rig.name == "guest"]:
        parts.append(f"### {rig.title}")
        for experiment in experiments.ALL:
            if view := HEADLINES.get(experiment.name):
                brief = replace(experiment, roles=("stock", "papifast", "floor"))
                parts += tables.medians(rig, brief, view)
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
