"""Measures PAPI's calls without and with papifast. With no options: the headline, in a minute."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import experiments
from build import BUILD, BenchError, build_programs
from model import Experiment, Results
from rigs import RIGS, Rig
from runner import Runner
from tables import Tables

NAMES = [experiment.name for experiment in experiments.ALL]


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    option = parser.add_argument
    option("--rig", nargs="+", action="extend", choices=RIGS, help="default: the best")
    option("--only", nargs="+", action="extend", choices=NAMES, metavar="EXPERIMENT", help=", ".join(NAMES))
    option("--runs", type=positive, default=31, help="on the host (default 31)")
    option("--guest-runs", type=positive, default=1, help="its counts repeat (default 1)")
    option("--output", type=Path, default=BUILD / "results", metavar="DIR")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    build_programs()
    options.output.mkdir(parents=True, exist_ok=True)
    results = Results()
    chosen = [e for e in experiments.ALL if e.name in (options.only or ["calls", "region"])]
    for name in options.rig or ["simulated"]:
        rig = RIGS[name](False)
        Runner(results, options.output, []).run(rig, chosen, options.guest_runs if name == "guest" else options.runs)
        print(f"### {rig.title}\n\n{Tables(results, {}).of_rig(rig, chosen, False)}\n")
    print(*dict.fromkeys(results.problems + results.notes), sep="\n")
    return 0

sys.exit(main())
