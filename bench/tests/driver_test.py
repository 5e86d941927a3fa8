"""The driver's arithmetic and parsing, on figures whose answers are known."""

import importlib.util
import sys
import unittest
from dataclasses import replace
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "driver"))

import experiments  # noqa: E402
import footprint  # noqa: E402
import publish  # noqa: E402
from model import Key, Results  # noqa: E402
from plots import COLOURS  # noqa: E402
from rigs import Contender, Rig, usual_contenders  # noqa: E402
from runner import Runner, plan  # noqa: E402
from tables import Tables  # noqa: E402
from targets import GROUPS, Figures, judge, targets_table  # noqa: E402

RIG = Rig("simulated", "A rig", "cycles", usual_contenders(Contender("PAPI", {}), "lib.so", "logs"))
X86, ARM64 = (replace(RIG, name=name, unit="instructions") for name in ("x86-guest", "guest"))
CALLS = experiments.ALL[0]


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


def results_of(**costs):
    results = Results()
    for role, runs in costs.items():
        results.runs[Key(RIG.name, "calls", "read", role)] = runs
    return results


def every_figure(rigs):
    """Each case that is measured for the README, with every field that is shown or judged."""
    results = Results()
    for rig in rigs:
        for experiment in (e for e in publish.needed_experiments() if rig.name in e.rigs):
            for job in plan(rig, experiment):
                for case in job.cases:
                    for view in experiment.views:
                        results.add(
                            Key(rig.name, experiment.name, case.label, job.role, view.field), 9
                        )
    return results


class Driver(unittest.TestCase):
    def test_a_table_holds_medians_and_their_ratio(self):
        results = results_of(stock=[90, 5000, 100], papifast=[40, 41, 39])
        (text,) = Tables(results, {}).of_experiment(RIG, CALLS, detailed=False)
        self.assertEqual(rows(text)[2:], [["read", "100", "40", "2.50x"]])

    def test_targets_are_judged_in_both_senses_and_only_when_measured(self):
        results = results_of(stock=[100], papifast=[70])
        results.add(Key(X86.name, "hot", "read", "papifast", "with_loop"), 70)
        text = targets_table(results, [RIG, X86])
        self.assertIn("1 met, 1 missed", text)
        verdicts = {row[1]: row[3:] for row in rows(text) if row}
        self.assertEqual(verdicts["read: speed-up"], ["1.43x", "met"])
        self.assertEqual(verdicts["read"], ["70 instructions", "**missed**"])

    def test_a_target_over_many_cases_judges_and_names_the_worst(self):
        results = Results()
        for case, cost in {"accum, 1": 90, "accum, 4": 120, "accum, 6": 105}.items():
            results.add(Key(X86.name, "events", case, "floor"), 100)
            results.add(Key(X86.name, "events", case, "papifast"), cost)
        ((_, what, _, measured, verdict),) = judge(results, [X86])
        self.assertIn("(1 of 3 miss; worst: accum, 4)", what)
        self.assertEqual([measured, verdict], ["1.20x", "**missed**"])

    def test_every_contender_has_a_colour_of_its_own_in_the_plots(self):
        roles = {role for experiment in experiments.ALL for role in experiment.roles}
        self.assertEqual(roles | set(RIG.contenders), set(COLOURS))
        self.assertEqual(len(set(COLOURS.values())), len(COLOURS))

    def test_edges_are_judged_against_the_fenced_floor(self):
        floors = {case.label: case.floor for case in CALLS.cases(RIG)}
        self.assertRegex(floors["read"], "^floor")
        self.assertRegex(floors["reset"], "^fenced_floor")

    def test_every_case_of_every_target_has_a_figure(self):
        """A case that was renamed would otherwise vanish in silence."""
        rigs = [RIG, X86, ARM64, replace(RIG, name="software", kind="software")]
        with mock.patch.object(experiments, "has_program", return_value=True):
            results = every_figure(rigs)
            for rig in rigs:
                for target in (t for group in GROUPS for t in group(Figures(results, rig))):
                    self.assertTrue(target.measures, target.what)
                    for measure in target.measures.values():
                        measure()

    def test_the_summary_lists_only_the_missed_targets(self):
        results = results_of(stock=[100], papifast=[70])
        results.add(Key(RIG.name, "calls", "reset", "stock"), 100)
        results.add(Key(RIG.name, "calls", "reset", "papifast"), 70)
        text = publish.summary(Tables(results, {}), [RIG], 1)
        self.assertIn("1 of 2 targets are met", text)
        self.assertIn("reset: speed-up", text)
        self.assertNotIn("read: speed-up", text)

    def test_the_readme_is_short(self):
        self.assertLessEqual(len(publish.README.read_text().splitlines()), 300)

    def test_system_calls_are_shared_out_among_the_marked_calls(self):
        job = next(plan(RIG, experiments.named("system-calls")))
        job = replace(job, cases=job.cases[:2])
        runner = Runner(Results(), Path(), [])
        line = '{"experiment": "any", "marked": 50}\n'
        runner.record(job, line * 2 + '{"status": 0, "system_calls": [200, 0]}\n')
        made = [runs for key, runs in runner.results.runs.items() if key.field == "system_calls"]
        self.assertEqual(made, [[4], [0]])

    def test_a_failed_process_gives_a_problem_and_no_figure(self):
        runner = Runner(Results(), Path(), [])
        output = '{"experiment": "read", "cost": 1}\n{"status": 139, "wall_us": 1, "peak_kib": 1}\n'
        runner.record(next(plan(RIG, CALLS)), output)
        self.assertEqual(runner.results.runs, {})
        self.assertIn("139", runner.results.problems[0])

    def test_papi_cost_is_read_by_heading(self):
        output = (
            "Total cost for PAPI_read (2 counters) over 9 iterations\n"
            "mean cycles  : 7.500000\nstd deviation: 1.0\n50% cycles   : 6\n"
            "Total cost for PAPI_read_ts (2 counters) over 9 iterations\nmin cycles   : 3\n"
        )
        expected = {"read": {"mean": 7.5, "p50": 6}, "read_ts": {"min": 3}}
        self.assertEqual(experiments.parse_papi_cost(output, []), expected)

    @unittest.skipUnless(importlib.util.find_spec("capstone"), "python3-capstone is missing")
    def test_a_trace_gives_the_lines_that_were_touched(self):
        fences = ["0faee8", "0faee8"]
        body = [
            "8b4708",  # mov eax, [rdi + 8]: a control page's lock,
            "8b470c",  # index
            "488b4710",  # and offset
            "488b463c",  # mov rax, [rsi + 60]: two lines
            "488d8600100000",  # lea: none
            "64488b042500000000",  # mov rax, fs:[0]: one
            "0faee8",  # lfence: the call's own
            "64488b042580ffffff",  # mov rax, fs:[-128]: one, on the page below
            "64488b4108",  # mov rax, fs:[rcx + 8]: the same line
            "488b0424",  # mov rax, [rsp]: the caller's
        ]
        values = {"rdi": 0x10000, "rsi": 0x20000, "rcx": 2**64 - 128, "rsp": 0x7000, "rip": 0x1000}
        registers = [values.get(name, 0) for name in footprint.REGISTERS]
        steps = [[code, *registers] for code in fences + body + fences]
        maps = "7000-8000 rw-p 00000000 00:00 0 [stack]\n"
        summary = footprint.summarise({"steps": steps, "fs": 0x30000, "maps": maps})
        names = ("instructions", "control_lines", "own_lines", "pages")
        self.assertEqual([summary[name] for name in names], [10, 1, 4, 6])


if __name__ == "__main__":
    unittest.main()
