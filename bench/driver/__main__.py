"""Measures PAPI's calls without and with papifast. With no options: the headline, in a minute."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import experiments
import logs
import publish
from analysis import compare_with_stock
from builder import BUILD, BenchError, build_tool
from model import Experiment, Results
from plots import plot_experiment
from rigs import ARM64_GUEST, RIGS, Rig, Setup
from runner import Runner
from tables import Tables, keys_of, views
from targets import targets_table

NAMES = [*(experiment.name for experiment in experiments.ALL), "merge"]
HEADLINE = replace(experiments.ALL[0], roles=("stock", "papifast", "floor"))
MERGE_RUNS = 3


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"'{text}' is not a file")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, allow_abbrev=False)

    def several(name: str, choices: list[str], metavar: str, default: str) -> None:
        text = f"{', '.join(choices)} (default: {default})"
        parser.add_argument(
            name, nargs="+", action="extend", choices=choices, metavar=metavar, help=text
        )

    option = parser.add_argument
    option("--full", action="store_true", help="everything, with intervals, JSON and plots")
    several("--rig", list(RIGS), "RIG", "the first that works here; with --full, all that do")
    several("--only", NAMES, "EXPERIMENT", "calls; with --full, all")
    option("--case", metavar="TEXT", help="only the rows whose label holds this text")
    option("--library", type=existing, metavar="PATH", help="another build of libpapifast.so")
    option("--guest-library", type=existing, metavar="PATH", help="the same, built for arm64")
    option("--runs", type=positive, default=31, metavar="N", help="on the host (default: 31)")
    option(
        "--guest-runs", type=positive, default=1, metavar="N", help="its counts repeat (default: 1)"
    )
    option(
        "--corunner-nodes",
        nargs=2,
        default=[],
        metavar=("CPUS", "MEMORY"),
        help="NUMA nodes, such as 0 or 0-1, for the triad's threads and for its memory",
    )
    option(
        "--output",
        type=Path,
        default=BUILD / "results",
        metavar="DIR",
        help="default: build-bench/results",
    )
    option(
        "--tool",
        type=Path,
        metavar="PATH",
        help="a papifast command to use, rather than building it",
    )
    option("--update-readme", action="store_true", help="measure and replace its figures")
    options = parser.parse_args()
    if options.update_readme and (options.only or options.rig or options.case):
        parser.error("--update-readme cannot go with --only, --rig or --case")
    options.published_only = options.update_readme and not options.full
    options.full |= options.update_readme
    return options


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def choose_rigs(options: argparse.Namespace, results: Results) -> list[Rig]:
    setup = Setup(
        options.full and not options.published_only, options.library, options.guest_library
    )
    rigs = []
    for name in dict.fromkeys(options.rig or RIGS):
        try:
            rigs.append(RIGS[name](setup))
        except BenchError as reason:
            if options.rig:
                raise BenchError(f"the {name} rig cannot run here: {reason}") from reason
            say(note := f"No {name} rig: {' '.join(str(reason).split())}.")
            results.notes.append(note)
        if rigs and not (options.rig or options.full):
            break
    if not rigs:
        raise BenchError("no rig works on this host")
    if options.library or options.guest_library:
        for rig in rigs:
            other = options.guest_library if rig.name == ARM64_GUEST else options.library
            build = "another build of the library" if other else "this checkout's library"
            say(note := f"The {rig.name} rig runs {build}.")
            results.notes.append(note)
    return rigs


def narrowed(experiment: Experiment, text: str) -> Experiment:
    return replace(
        experiment, cases=lambda rig: [c for c in experiment.cases(rig) if text in c.label]
    )


def choose_experiments(options: argparse.Namespace) -> list[Experiment]:
    chosen = experiments.ALL if options.full else [HEADLINE]
    if options.published_only:
        chosen = publish.needed_experiments()
    if options.only:
        chosen = [experiment for experiment in experiments.ALL if experiment.name in options.only]
    return [narrowed(experiment, options.case or "") for experiment in chosen]


def report_in_full(
    options: argparse.Namespace, results: Results, rigs: list[Rig], chosen: list[Experiment]
) -> None:
    say("Comparing and plotting")
    pairs = [(rig, experiment) for rig in rigs for experiment in chosen]
    shown = [
        key
        for rig, experiment in pairs
        for view in views(rig, experiment)
        for key in keys_of(results, rig, experiment, view.field)
    ]
    tables = Tables(results, compare_with_stock(options.tool, results, shown))
    publish.write_json(tables, rigs, options.output / "results.json")
    figures = publish.markdown(tables, rigs, chosen, options.runs)
    (options.output / "results.md").write_text(figures)
    print(figures)
    if options.update_readme and not results.problems:
        publish.update_readme(publish.summary(tables, rigs, options.runs))
    for rig, experiment in pairs:
        plot_experiment(results, rig, experiment, options.output)
    say(f"results.md, results.json and the plots are in {options.output}")


def report_briefly(
    options: argparse.Namespace, results: Results, rigs: list[Rig], chosen: list[Experiment]
) -> None:
    for rig in rigs:
        if text := Tables(results, {}).of_rig(rig, chosen, detailed=False):
            print(f"### Rig: {rig.title}\n\n{text}\n")
        elif chosen:
            say(f"Nothing that was asked for runs on the {rig.name} rig.")
    if options.only:
        print(targets_table(results, rigs))


def run(options: argparse.Namespace) -> Results:
    merging = "merge" in options.only if options.only else options.full
    say("Building")
    if options.full or merging:
        options.tool = options.tool.resolve() if options.tool else build_tool()
    options.output.mkdir(parents=True, exist_ok=True)

    results = Results()
    rigs = choose_rigs(options, results)
    chosen = choose_experiments(options)
    runner = Runner(results, options.output, options.corunner_nodes)
    for rig in rigs:
        say(f"Measuring on the {rig.name} rig")
        runner.run(rig, chosen, options.guest_runs if rig.is_guest else options.runs)
    if merging and (on_host := [rig for rig in rigs if not rig.is_guest]):
        say(f"Merging {logs.LOGS:,} logs")
        logs.measure_merge(options.tool, on_host[0], min(options.runs, MERGE_RUNS), results)
    (report_in_full if options.full else report_briefly)(options, results, rigs, chosen)
    return results


def main() -> int:
    try:
        problems = run(parse_arguments()).problems
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        problems = [str(error)]
    except KeyboardInterrupt:
        return 130
    for problem in dict.fromkeys(problems):
        say(f"bench/run: {problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
