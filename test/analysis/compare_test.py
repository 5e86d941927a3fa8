"""papifast compare as its users run it: on numbers, on logs, and on a program."""

import csv
import itertools
import json
import os
import shlex
import signal
import struct
import subprocess
import time
import unittest
import zlib

from harness import APP, TOOL, ToolCase

STEADY = [10.0, 10.2, 9.9, 10.1, 9.8, 10.05, 9.95, 10.3]
SECOND = 10**9


def scaled(factor):
    return [value * factor for value in STEADY]


class Numbers(ToolCase):
    def test_verdicts(self):
        for factor, verdict in [(0.5, "faster"), (2, "slower"), (1.001, "no_difference")]:
            found = self.compare_numbers(STEADY, scaled(factor))
            self.assertEqual((found["verdict"], found["mean_verdict"]), (verdict, verdict))
            self.assertAlmostEqual(found["median_speedup"], 1 / factor)
        found = self.compare_numbers(STEADY, scaled(2), "--higher-is-better")
        self.assertEqual((found["verdict"], found["median_speedup"]), ("faster", 2))

    def test_plain_words(self):
        text = self.compare(self.numbers("a", STEADY), "-", stdin="5\n5.1\n4.925\n5.025\n").stdout
        self.assertIn("B is faster than A, by 2.00x in the median.", text)

    def test_too_few_runs(self):
        for a, b in [([1], [2]), ([10, 11, 12], [1, 2, 3]), ([5, 5, 5], [1, 1, 1])]:
            found = self.compare_numbers(a, b)
            self.assertEqual((found["verdict"], found["runs_needed"]), ("too_few_runs", 4))
        self.assertIn("at least 4 a side are needed", self.compare("a", "b").stdout)

    def test_small_sample_that_is_not_normal(self):
        found = self.compare_numbers([*STEADY, 40], scaled(0.5))
        self.assertEqual((found["verdict"], found["mean_verdict"]), ("faster", "not_normal"))
        self.assertEqual(
            self.compare_numbers([*STEADY * 4, 40], scaled(0.5))["mean_verdict"], "faster"
        )

    def test_constant_zero_and_negative_samples(self):
        for a, b, verdict, speedup in [
            (0.1, 0.1, "no_difference", 1),
            (6, 3, "faster", 2),
            (0, 0, "no_difference", None),
            (0, 1, "slower", None),
            (-1, -2, "faster", None),
        ]:
            found = self.compare_numbers([a] * 7, [b] * 9)
            self.assertEqual((found["verdict"], found["median_speedup"]), (verdict, speedup))
            for output in ("table", "html"):
                self.assertNotRegex(
                    self.compare("--format", output, "a", "b").stdout, r"\b(nan|inf)\b"
                )

    def test_regression_gate(self):
        self.numbers("a", STEADY)
        self.numbers("b", scaled(1.1))
        self.compare("a", "b")
        self.assertIn("regression", self.compare("--fail-on-regression", "a", "b", status=1).stderr)
        self.compare("--fail-on-regression", "b", "a")
        self.compare("--fail-on-regression", "a", "a")
        self.compare("--fail-on-regression", "--tolerance", 11, "a", "b")
        self.compare("--fail-on-regression", "--tolerance", 9, "a", "b", status=1)
        few = self.numbers("few", [11])
        self.assertIn("too few", self.compare("--fail-on-regression", "a", few, status=2).stderr)

    def test_units_are_converted(self):
        (self.dir / "a").write_text("time (s)\n2\n")
        (self.dir / "b").write_text("500 ms\n")
        self.assertEqual(self.comparisons("a", "b")["value"]["median_speedup"], 4)

    def test_two_columns_of_one_file(self):
        rows = "".join(f"{run},{value},{value / 2}\n" for run, value in enumerate(STEADY))
        (self.dir / "t").write_text("run,old,new\n" + rows + "9,10.025,\n")
        options = ["--column", "old", "--column", "new"]
        found = self.comparisons(*options, "t", "t")["value"]
        self.assertEqual((found["a"]["runs"], found["b"]["runs"]), (9, 8))
        self.assertAlmostEqual(found["median_speedup"], 2)
        result = self.compare(*options, "--format", "csv", "t", "t")
        self.assertIn("t: line 10: left out an empty cell", result.stderr)
        self.assertEqual(next(csv.DictReader(result.stdout.splitlines()))["verdict"], "faster")
        self.assertIn("--column NAME", self.compare("t", "t", status=2).stderr)

    def test_page_has_two_violins_and_keeps_names_as_text(self):
        name = self.numbers("<script>&", STEADY)
        page = self.compare("--format", "html", name, self.numbers("b", scaled(2))).stdout
        self.assertEqual(page.count("<polygon"), 2)
        self.assertNotIn("<script>", page)
        self.assertIn("&lt;script&gt;&amp;", page)

    def test_refusals(self):
        self.numbers("a", STEADY)
        with open(self.dir / "huge", "wb") as huge:
            huge.truncate(1 << 32)
        (self.dir / "logs").mkdir()
        for arguments, message in [
            (["a", "huge"], "huge: larger than the limit of 32 MiB"),
            (["a", "/dev/zero"], "larger than the limit"),
            (["a", "missing"], "missing: cannot open"),
            (["a", "logs"], "two sets of logs or two files of numbers"),
            (["logs", "logs"], "no log to compare"),
            (["a"], "give A and B"),
            (["--runs", 3, "a", "a"], "need a program"),
            (["a", "a", "--", "true"], "not both"),
            (["--against", "true", "a", "a"], "need a program"),
            (["--against", "true | cat", "--", "true"], "no shell runs it"),
            (["--against", "true $(touch ran)", "--", "true"], "no shell runs it"),
            (["--against", "N=2 true", "--", "true"], "start with env"),
            (["--against", "'true", "--", "true"], "unclosed quotation mark"),
            (["--against", " ", "--", "true"], "it is empty"),
        ]:
            self.assertIn(message, self.compare(*arguments, status=2).stderr)


class OutOfMemory(ToolCase):
    def limited(self, *arguments):
        return self.run_here("sh", "-c", 'ulimit -v 100000; exec "$@"', "sh", TOOL, *arguments)

    def test_names_the_file_and_the_fix(self):
        if self.limited("--version").returncode != 0:
            self.skipTest("this build cannot start in 100 MB of address space")
        (self.dir / "many").write_text("1.00000000000000000000000000\n" * 10**6)
        size = 200 << 20
        with open(self.dir / "large.pflog", "wb") as log:
            log.write(b"PAPIFAST" + struct.pack("<2IQ2I", 1, 0, size, 0, 0))
            log.truncate(size)
        for arguments, status in [(["compare", "many", "many"], 2), (["report", "large.pflog"], 1)]:
            result = self.limited(*arguments)
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertRegex(result.stderr, arguments[1] + ": out of memory while .*ulimit -v")


class Logs(ToolCase):
    serials = itertools.count(1)

    def log(self, side, *, start, ticks=10, faults=100, rank=-1, job="", session="", parent=0):
        """Writes a log of one second and a million reads, and returns its pid."""
        pid = next(self.serials)
        process = struct.pack("<6Q", pid, int(start * SECOND), SECOND, SECOND, 0, 0)
        process += struct.pack("<2Ii7I", pid, parent, rank, 0, 1, 0, 1, 0, 0, 0)
        calls = 10**6
        sections = [
            (1, process + f"host\0app\0v1\0{session}\0{job}\0".encode()),
            (5, struct.pack("<2Iq", 0, 1, faults) + b"reason\0FAULTS\0"),
            (6, struct.pack("<2IQ16s", pid, 1, 0, b"app")),
            (7, struct.pack("<2HI6Q", 2, 0, 1, calls, calls, calls * ticks, ticks, ticks,
                            calls << 16 | ticks)),
        ]  # fmt: skip
        body = b"".join(
            struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)
            for kind, data in sections
        )
        checked = struct.pack("<Q2I", 32 + len(body), 0, 0) + body
        (self.dir / side).mkdir(exist_ok=True)
        path = self.dir / side / f"{pid}.pflog"
        path.write_bytes(b"PAPIFAST" + struct.pack("<2I", 1, zlib.crc32(checked)) + checked)
        return pid

    def two_sides(self, runs):
        for run in range(runs):
            self.log("a", start=10 * run, ticks=40 + run, faults=100 + run)
            self.log("b", start=10 * run, ticks=20 + run, faults=104 + run)

    def test_calls_times_and_events(self):
        self.two_sides(9)
        found = self.comparisons("a", "b")
        verdicts = {name: item["verdict"] for name, item in found.items()}
        expected = {"run time": "no_difference", "PAPI_read": "faster", "FAULTS": "higher"}
        self.assertEqual(verdicts, expected)
        self.assertAlmostEqual(found["PAPI_read"]["median_speedup"], 44 / 24, 2)
        self.assertEqual(
            (found["FAULTS"]["a"]["median"], found["FAULTS"]["b"]["median"]), (104, 108)
        )
        self.compare("--fail-on-regression", "a", "b")
        self.compare("--fail-on-regression", "b", "a", status=1)

    def test_correction_for_three_comparisons(self):
        self.two_sides(9)
        found = self.comparisons("a", "b")
        for test in ("welch_p", "mann_whitney_p"):
            for name, factor in [("PAPI_read", 3), ("FAULTS", 2), ("run time", 1)]:
                self.assertEqual(found[name][test + "_adjusted"], factor * found[name][test])

    def test_a_million_calls_are_one_run(self):
        self.two_sides(1)
        (a,), (b,) = (self.dir / "a").iterdir(), (self.dir / "b").iterdir()
        found = self.comparisons(a, b)["PAPI_read"]
        self.assertEqual((found["verdict"], found["runs_needed"]), ("too_few_runs", 5))

    def test_one_launch_is_one_run(self):
        for run in range(3):
            parent = self.log("children", start=10 * run)
            for rank in range(4):
                start = 10 * run + rank / 10
                self.log("job", start=start, rank=rank, job=f"job{run}", session=f"{run}.{rank}")
                self.log("interactive", start=start, rank=rank, job="the same")
                self.log("session", start=start, session=f"session{run}")
                self.log("ranks", start=start, rank=rank, session=f"{run}.{rank}")
                if rank > 0:
                    parent = self.log("children", start=start, parent=parent)
        for side in ("job", "interactive", "session", "ranks", "children"):
            found = self.comparisons(side, side)
            self.assertEqual(
                (found["FAULTS"]["a"]["runs"], found["FAULTS"]["a"]["max"]), (3, 400), side
            )
            self.assertAlmostEqual(found["run time"]["a"]["median"] / SECOND, 1.3)

    def test_runs_side_by_side_stay_apart(self):
        for _ in range(4):
            self.log("a", start=0)
            self.log("b", start=0, rank=0)
        found = self.comparisons("a", "b")["FAULTS"]
        self.assertEqual((found["a"]["runs"], found["b"]["runs"]), (4, 4))

    def test_a_damaged_log_is_named_and_the_rest_compared(self):
        self.two_sides(5)
        (self.dir / "a/bad.pflog").write_bytes(b"PAPIFAST")
        result = self.compare("a", "b", status=2)
        self.assertIn("bad.pflog", result.stderr)
        self.assertIn("PAPI_read", result.stdout)

    def test_real_logs_show_which_counter_changed(self):
        self.need_counters()
        for _, pages in itertools.product(range(7), (50, 150)):
            self.run_here(TOOL, "run", "--stats", pages, "--", APP, pages)
        faults = self.comparisons(50, 150)["perf::PAGE-FAULTS"]
        self.assertEqual((faults["verdict"], faults["a"]["runs"]), ("higher", 7))
        self.assertAlmostEqual(faults["b"]["median"] - faults["a"]["median"], 100, delta=5)


class Program(ToolCase):
    TRACE = 'echo "${LD_PRELOAD##*/},$PAPIFAST_MODE,${PAPIFAST_STATS:+stats}" >>trace'

    def trace(self):
        return (self.dir / "trace").read_text().split()

    def test_interleaves_31_runs_without_statistics(self):
        self.env.update(PAPIFAST_STATS="elsewhere")
        found = self.comparisons("--times-only", "--", "sh", "-c", self.TRACE + "; echo noise")
        stock, fast = ",,", "libpapifast.so,fast,"
        self.assertEqual(self.trace(), ([stock, fast, fast, stock] * 16)[:62])
        self.assertEqual((list(found), found["run time"]["b"]["runs"]), (["run time"], 31))
        self.assertEqual(os.listdir(self.dir), ["trace"])

    def test_compares_calls_and_events_and_keeps_them(self):
        self.need_counters()
        script = self.TRACE + '; "$0" 30; "$0" 70'
        found = self.comparisons("--runs", 3, "--keep", "100%p", "--", "sh", "-c", script, APP)
        self.assertEqual(
            self.trace()[2:4], ["libpapifast.so,off,stats", "libpapifast.so,fast,stats"]
        )
        for name in ("run time", "PAPI_start", "PAPI_read", "perf::PAGE-FAULTS"):
            self.assertEqual((found[name]["a"]["runs"], found[name]["b"]["runs"]), (3, 3))
        self.assertGreaterEqual(found["perf::PAGE-FAULTS"]["b"]["min"], 100)
        self.assertEqual(self.comparisons("100%p/stock", "100%p/fast"), found)
        self.assertIn("not empty", self.compare("--keep", "100%p", "--", "true", status=2).stderr)

    def test_against_another_command(self):
        self.need_counters()
        against = shlex.join([str(APP), "150", "a b"])
        text = self.compare("--runs", 8, "--keep", "k", "--against", against, "--", APP, 50).stdout
        self.assertIn(f"A: {APP} 50\nB: {against}\n", text)
        faults = self.comparisons("k/a", "k/b")["perf::PAGE-FAULTS"]
        self.assertEqual((faults["verdict"], faults["b"]["runs"]), ("higher", 8))
        self.assertAlmostEqual(faults["b"]["median"] - faults["a"]["median"], 100, delta=5)

    def test_keeps_to_syscall_mode(self):
        self.env.update(PAPIFAST_MODE=" Syscall")
        self.compare("--runs", 1, "--", "sh", "-c", 'echo "$PAPIFAST_MODE" >>trace')
        self.assertEqual(self.trace()[1:], ["syscall", "off", "syscall"])

    def test_a_program_without_papi(self):
        text = self.compare("--runs", 2, "--", "true", "1").stdout
        self.assertIn("A: true 1, with stock PAPI\nB: true 1, with papifast\n", text)
        self.assertIn("recorded no PAPI call", text)

    def test_a_failing_run_stops_it_and_keeps_the_rest(self):
        script = self.TRACE + '; [ "$(wc -l <trace)" -lt 7 ] || { echo broken >&2; exit 3; }'
        result = self.compare(
            "--times-only", "--format", "json", "--", "sh", "-c", script, status=2
        )
        self.assertIn("run 4 of 31 (fast) failed: sh exited with status 3", result.stderr)
        self.assertIn("broken", result.stderr)
        (kept,) = self.dir.glob("papifast-compare-*")
        self.assertIn(str(kept), result.stderr)
        again = self.comparisons(kept / "stock", kept / "fast")["run time"]
        self.assertEqual(json.loads(result.stdout)["comparisons"], [again])
        self.assertEqual(again["a"]["runs"], 3)

    def test_a_missing_program_leaves_nothing(self):
        self.assertIn("cannot run './absent'", self.compare("--", "./absent", status=2).stderr)
        self.assertEqual(os.listdir(self.dir), [])

    def test_an_interruption_keeps_the_finished_runs(self):
        script = self.TRACE + '; [ "$(wc -l <trace)" -lt 5 ] || { touch waiting; exec sleep 100; }'
        command = [TOOL, "compare", "--times-only", "--", "sh", "-c", script]
        with subprocess.Popen(
            command, cwd=self.dir, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            while process.poll() is None and not (self.dir / "waiting").exists():
                time.sleep(0.01)
            process.terminate()
            self.assertIn(b"kept 2 runs a side", process.communicate(timeout=60)[1])
        self.assertEqual(process.returncode, 128 + signal.SIGTERM)


if __name__ == "__main__":
    unittest.main(verbosity=2)
