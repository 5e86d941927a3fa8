"""Runs the built papifast command in a scratch directory."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["TEST_BUILD_DIR"])
TOOL = BUILD / "src/tool/papifast"
APP = BUILD / "test/analysis/app"
SKIPPED = 77


class ToolCase(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PAPI", "LD_PRELOAD"))
        }
        self.env.update(TMPDIR=scratch.name, PAPIFAST_SEGMENTS=scratch.name)

    def run_here(self, *command, stdin=""):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.dir,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=200,
            check=False,
        )

    def compare(self, *arguments, status=0, stdin=""):
        result = self.run_here(TOOL, "compare", *arguments, stdin=stdin)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def comparisons(self, *arguments):
        found = json.loads(self.compare("--format", "json", *arguments).stdout)
        return {item["name"]: item for item in found["comparisons"]}

    def numbers(self, name, values):
        (self.dir / name).write_text("".join(f"{float(value)!r}\n" for value in values))
        return name

    def compare_numbers(self, a, b, *options):
        return self.comparisons(*options, self.numbers("a", a), self.numbers("b", b))["value"]

    def need_counters(self):
        if self.run_here(APP).returncode == SKIPPED:
            self.skipTest("PAPI can count nothing on this host")
