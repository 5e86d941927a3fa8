"""papifast sweep as its users run it: on the host's software events, and on a guest's counters."""

import csv
import json
import shlex
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import BUILD, SKIPPED, TOOL, ToolCase

KERNELS = BUILD / "test/sweep/kernels"
REBUILT = BUILD / "test/sweep/kernels-rebuilt"
LIBRARY = BUILD / "src/preload/libpapifast.so"
GUEST = Path(__file__).resolve().parents[1] / "rigs/guest/guest.py"
FAULTS = "perf::PAGE-FAULTS"
NEVER = "perf::CPU-MIGRATIONS"  # They happen in the kernel.
# The first run of a region also faults in some code.
STRAY_FAULTS = 12


def medians(part):
    return {event["name"]: event["median"] for event in part["events"]}


def region(found, function):
    (one,) = (item for item in found["regions"] if item["name"].startswith(function + " "))
    return medians(one)


def command(*words):
    return shlex.join(map(str, words))


class Host(ToolCase):
    def setUp(self):
        super().setUp()
        if self.run_here(KERNELS, "plain", 0, 0).returncode == SKIPPED:
            self.skipTest("PAPI has no software events on this host")

    def sweep(self, *arguments, events=FAULTS, status=0):
        result = self.run_here(TOOL, "sweep", "--events", events, *arguments)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def found(self, *arguments, **options):
        return json.loads(self.sweep("--format", "json", *arguments, **options).stdout)

    def assert_faults(self, count, expected, parts=1):
        self.assertTrue(expected <= count <= expected + parts * STRAY_FAULTS, (count, expected))

    def test_page_faults_explain_the_difference(self):
        against = command(KERNELS, "plain", 1500, 10**6)
        program = ["--", KERNELS, "plain", 100, 10**6]
        events = f"perf::*-CLOCK,perf::MAJOR-FAULTS,{FAULTS}"
        found = self.found("--against", against, *program, events=events)
        first = found["comparisons"][0]
        self.assertEqual((first["name"], first["verdict"]), (FAULTS, "higher"))
        self.assert_faults(first["b"]["median"], 1500)
        self.assertEqual(found["b"], against)
        higher = [item for item in found["comparisons"] if item["verdict"] == "higher"]
        regions = [item["region"] for item in higher if item["event"] == FAULTS]
        self.assertEqual([name and name.split()[0] for name in regions], [None, "touch"])

    def test_shows_each_region_and_hides_the_programs_output(self):
        result = self.sweep("--runs", 3, "--", KERNELS, "plain", 300, 0, events=f"{FAULTS},{NEVER}")
        self.assertIn("2 events in 1 batch, 3 runs of each: at most 3 runs", result.stderr)
        self.assertRegex(
            result.stdout, r"touch \(kernels.c:\d+-\d+\)\n.*\n +perf::PAGE-FAULTS +3\d\d "
        )
        self.assertIn("PERF_COUNT_SW_PAGE_FAULTS", result.stdout)
        self.assertIn(f"Stayed at zero: {NEVER}.", result.stdout)
        self.assertNotIn("touch:", result.stdout + result.stderr)
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_every_way_of_measuring(self):
        ways = {"probes": 1, "resets": 0, "overflow": 1, "multiplexed": 1, "threads": 2, "fork": 2}
        for way, times in ways.items():
            with self.subTest(way):
                found = self.found("--runs", 1, "--", KERNELS, way, 500, 10**6)
                self.assert_faults(medians(found)[FAULTS], 500 * times, parts=2)
                total = sum(medians(part)[FAULTS] for part in found["regions"])
                self.assertEqual(total, medians(found)[FAULTS])

    def test_a_batch_at_zero_runs_once(self):
        result = self.sweep("--stats", "logs", "--", KERNELS, "plain", 0, 0, events=NEVER)
        self.assertIn("Stayed at zero", result.stdout)
        self.assertEqual(len(list(self.dir.glob("logs/*/*.pflog"))), 1)

    def test_all_events_are_counted_or_explained(self):
        found = self.found("--runs", 1, "--", KERNELS, "plain", 300, 0, events="perf::*")
        self.assert_faults(medians(found)[FAULTS], 300)
        self.assertGreater(medians(found)["perf::TASK-CLOCK"], 0)
        self.assertGreater(len(found["events"]) + len(found["not_counted"]), 30)
        self.assertRegex(json.dumps(found["events"]), r"PAGE_FAULTS \(also perf::FAULTS")
        self.assertTrue(all(event["reason"] for event in found["not_counted"]))

    def test_kept_logs_serve_report_trend_and_compare(self):
        for pages in (200, 400, 800, 1600):
            options = ["--runs", 2, "--stats", "logs", "--tag", f"pages={pages}"]
            self.sweep(*options, "--", KERNELS, "plain", pages, 0)
        report = self.run_here(TOOL, "report", "--trend", "pages", "--format", "json", "logs")
        self.assertEqual(report.returncode, 0, report.stderr)
        self.assertNotIn("TASK-CLOCK", report.stdout)
        self.assertIn(f"{FAULTS} in touch", report.stdout)
        totals = [part["totals"][0] for part in json.loads(report.stdout)["regions"]]
        self.assert_faults(sum(totals), 6000, parts=8)

        against = command(REBUILT, "plain", 900, 0)
        options = ["--runs", 7, "--stats", "two", "--against", against]
        swept = self.found(*options, "--", KERNELS, "plain", 300, 0)["comparisons"]
        (touch,) = (item for item in swept if (item["region"] or "").startswith("touch"))
        self.assert_faults(touch["b"]["median"], 900)
        again = self.comparisons("two/a", "two/b")[touch["name"]]
        self.assertEqual((again["a"], again["b"]), (touch["a"], touch["b"]))

    def test_compare_matches_the_regions_of_two_builds(self):
        against = command(REBUILT, "plain", 900, 0, FAULTS)
        found = self.comparisons(
            "--runs", 7, "--against", against, "--", KERNELS, "plain", 300, 0, FAULTS
        )
        regions = {item["region"].split()[0]: item for item in found.values() if item["region"]}
        verdicts = {name: item["verdict"] for name, item in regions.items()}
        self.assertEqual(verdicts, {"touch": "higher", "spin": "no_difference"})
        self.assert_faults(regions["touch"]["b"]["median"], 900)

        against = command(REBUILT, "probes", 0, 0)
        text = self.compare("--runs", 1, "--against", against, "--", KERNELS, "plain", 0, 0).stdout
        self.assertRegex(text, r"Not compared, being only in B: \d regions: touch")

    def test_formats_keep_users_text_as_text(self):
        (self.dir / "<b>&").symlink_to(KERNELS)
        program = ["--runs", 2, "--", "./<b>&", "plain", 300, 0]
        for sides in ([], ["--against", "'./<b>&' plain 900 0"]):
            page = self.sweep("--format", "html", *sides, *program).stdout
            self.assertIn("<svg", page)
            self.assertNotIn("<b>&", page)
            table = self.sweep("--format", "csv", *sides, *program).stdout.splitlines()
            regions = [row["region"].partition(" ")[0] for row in csv.DictReader(table)]
            self.assertLessEqual({"", "touch"}, set(regions))

    def test_refusals_come_before_any_run(self):
        (self.dir / "file").touch()
        for events, options, message in [
            ("perf::PAGE-FAULT", [], f"the nearest are {FAULTS}"),
            ("PAPI_TOT_INSS", [], "the nearest are PAPI_TOT_INS"),
            ("no*such", [], "no event matches"),
            (" , ", [], "the list is empty"),
            ("x" * 300, [], "longer than 255 bytes"),
            (FAULTS, ["--tag", "size"], "is not NAME=VALUE"),
            (FAULTS, ["--stats", "file/logs"], "choose another place"),
            (FAULTS, ["--papi", "./file"], "--papi: "),
            (FAULTS, ["--runs", 0], "--runs"),
        ]:
            result = self.sweep(*options, "--", "touch", "ran", events=events, status=2)
            self.assertIn(message, result.stderr)
        self.assertEqual([path.name for path in self.dir.iterdir()], ["file"])

    def test_a_set_that_cannot_be_swept_is_named(self):
        reason = "The set of perf::TASK-CLOCK was not swept: child tasks inherit it"
        self.assertIn(reason, self.sweep("--", KERNELS, "inherited", 0, 0, status=2).stderr)
        found = self.found("--runs", 1, "--", KERNELS, "mixed", 300, 0)
        self.assertIn(reason + ".", found["notes"])
        self.assert_faults(medians(found)[FAULTS], 300)
        self.assertIn("started no PAPI event set", self.sweep("--", "true", status=2).stderr)

    def test_reused_descriptors_are_left_alone(self):
        found = self.found("--", KERNELS, "closes", 300, 0, status=1)
        self.assertEqual(found["events"], [])
        self.assertIn("closed its descriptors", found["not_counted"][0]["reason"])

    def test_the_library_says_so_and_survives_any_setting(self):
        for setting in ("1:2:0:0:1:0:x", "1", ",", "1:2:0:0:1:0:x," * 13, "ff:2:0:0:1:0:x"):
            self.env["PAPIFAST_SWEEP"] = setting
            result = self.run_here(TOOL, "run", "--stats", "logs", "--", KERNELS, "plain", 0, 0)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(result.stderr.count("own counts are not of its events"), 1)

    def third_run_does(self, action):
        script = f'echo >>trace; [ "$(wc -l <trace)" -lt 3 ] || {{ {action}; }}; exec "$@"'
        return ["--", "sh", "-c", script, "sh", KERNELS, "plain", "300", "0"]

    def assert_two_runs_are_kept(self, output, errors):
        self.assertEqual(json.loads(output)["events"][0]["runs"], 2)
        kept = Path(errors.rpartition("kept the logs of 2 runs in ")[2].strip())
        self.assertEqual(len(list(kept.glob("*/*.pflog"))), 2)

    def test_a_failed_run_keeps_the_rest(self):
        program = self.third_run_does("echo broken; exit 3")
        result = self.sweep("--format", "json", *program, status=2)
        self.assertIn("run 3 of 5 of batch 1 failed: sh exited with status 3", result.stderr)
        self.assertIn("| broken", result.stderr)
        self.assert_two_runs_are_kept(result.stdout, result.stderr)

    def test_an_interruption_keeps_the_rest(self):
        program = self.third_run_does("touch waiting; exec sleep 100")
        with subprocess.Popen(
            [TOOL, "sweep", "--format", "json", "--events", FAULTS, *program],
            cwd=self.dir,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as sweep:
            while sweep.poll() is None and not (self.dir / "waiting").exists():
                time.sleep(0.01)
            sweep.terminate()
            self.assert_two_runs_are_kept(*sweep.communicate())
        self.assertEqual(sweep.returncode, 128 + signal.SIGTERM)


class Guest(ToolCase):
    """Zen 2 has six counters, and each event counts 2 + its code modulo 7 for an instruction."""

    WEIGHTS = {
        "RETIRED_INSTRUCTIONS": 1,
        "RETIRED_UOPS": 6,  # 0xc1
        "RETIRED_BRANCH_INSTRUCTIONS": 7,
        "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED": 8,
        "RETIRED_TAKEN_BRANCH_INSTRUCTIONS": 2,
        "RETIRED_TAKEN_BRANCH_INSTRUCTIONS_MISPREDICTED": 3,
        "RETIRED_FAR_CONTROL_TRANSFERS": 4,
        "RETIRED_NEAR_RETURNS": 6,  # 0xc8
    }  # fmt: skip
    SILENT = "RETIRED_UOPS:i=1:c=1"

    def boot(self, jobs):
        script = "".join(
            f"{command(TOOL, 'sweep', '--format', 'json', *words)} >/out/{name} || exit\n"
            for name, words in jobs.items()
        )
        files = [f"--mirror={path}" for path in (TOOL, LIBRARY, KERNELS)]
        options = ["--pmu=zen2", "--no-library", "--timeout=800", "--collect", self.dir]
        result = subprocess.run(
            [GUEST, "run", *options, *files, "-c", script],
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode == SKIPPED:
            self.skipTest(result.stderr)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return {name: json.loads((self.dir / name).read_text()) for name in jobs}

    def test_each_event_is_its_multiple_of_the_instructions(self):
        steps = 10**6
        every_counter = list(self.WEIGHTS)[:6]
        natives = ",".join([*self.WEIGHTS, self.SILENT])
        found = self.boot(
            {
                "natives": [
                    "--runs=1",
                    "--events",
                    natives,
                    KERNELS,
                    "plain",
                    0,
                    steps,
                    *every_counter,
                ],
                "presets": ["--runs=1", KERNELS, "plain", 0, 2 * steps, "PAPI_TOT_CYC"],
            }
        )
        natives, presets = region(found["natives"], "spin"), region(found["presets"], "spin")
        instructions = natives["RETIRED_INSTRUCTIONS"]
        expected = {name: weight * instructions for name, weight in self.WEIGHTS.items()}
        self.assertEqual(natives, expected | {self.SILENT: 0})

        each_step, rest = divmod(presets["PAPI_TOT_INS"] - instructions, steps)
        self.assertEqual(rest, 0)
        self.assertTrue(0 < instructions - each_step * steps < 400, (instructions, each_step))
        self.assertEqual(presets["PAPI_BR_INS"], 7 * presets["PAPI_TOT_INS"])
        self.assertGreater(len(presets), 12)
        # A derived one: the sum of events 0x84 and 0x85.
        self.assertEqual(presets["PAPI_TLB_IM"], (8 + 2) * presets["PAPI_TOT_INS"])


if __name__ == "__main__":
    unittest.main()
