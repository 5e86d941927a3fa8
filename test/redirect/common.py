"""What the three suites share: programs, builds of PAPI, and readelf."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["TEST_BUILD_DIR"]).resolve() / "test/redirect"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "papifast"
HOST = os.uname().machine


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, **options)


def output(*command, **options):
    result = run(*command, **options)
    if result.returncode != 0:
        raise AssertionError(f"{command}: {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout


def libraries(cpu, name):
    """The host's copy, and those that the rigs have fetched."""
    found = list(CACHE.glob(f"guest/debian*/usr/lib/{cpu}-linux-gnu/{name}"))
    if cpu == HOST:
        found += [Path(output("cc", f"-print-file-name={name}").strip())]
        found += CACHE.glob(f"papi/*/lib/{name}")
        if name == "libpapi.so":
            found += CACHE.glob("papi/python/pypapi/_papi*.so")
    return sorted({path.resolve() for path in found if path.is_file()})


def functions(path):
    """The name, address and size of each defined function."""
    pattern = r"^ *\d+: (\w+) +(\w+) FUNC +\w+ +\w+(?: \[.*\])? +\d+ ([^@\s]+)"
    rows = re.findall(pattern, output("readelf", "-Ws", path), re.M)
    return sorted({(name, int(address, 16), int(size, 0)) for address, size, name in rows})


class Case(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.scratch = Path(directory.name)

    def need(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def with_static_papi(self, name):
        if not (PROGRAMS / name).exists():
            self.skipTest("libpapi.a is not installed")
        return PROGRAMS / name

    def fuzz(self, name, runs, *flags, seed=b"", **environment):
        """Returns how many inputs reached new code."""
        command = [PROGRAMS / f"fuzzer_{name}", "-seed=1", f"-runs={runs}", *flags, "."]
        if not command[0].exists():
            self.skipTest("libFuzzer needs clang and its runtime (libclang-rt-dev)")
        # Clang's older sanitizers cannot start when the kernel randomises addresses widely.
        if run("setarch", "-R", "true").returncode == 0:
            command = ["setarch", "-R", *command]
        corpus = Path(tempfile.mkdtemp(dir=self.scratch))
        (corpus / "seed").write_bytes(seed)
        result = run(*command, cwd=corpus, env=os.environ | environment)
        self.assertEqual(result.returncode, 0, result.stderr[-4000:])
        self.assertIn(f"Done {runs} runs", result.stderr)
        return len(list(corpus.iterdir()))
