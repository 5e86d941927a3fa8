"""Compares random call sequences with stock PAPI, and then races threads on every rig."""

import argparse
import itertools
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The letters are in programs/sequence.c, and the moods in rigs/simpmu/simpmu.h. The two lists have
# coprime lengths, so that the seeds pair each with each.
FEATURES = ["sedmhtoabfguck", "bedat", "sbedmt", "seghtv", "sbefgt", "semkbt", "bd", "seKtuc"]
MOODS: list[dict[str, str]] = [
    {},
    {"SIMPMU_HYBRID": "1"},
    {"SIMPMU_USER_TIME": "0"},
    {"SIMPMU_WIDTH": "32"},
    {},
    {"SIMPMU_STALE_PAGES": "1"},
    {"SIMPMU_USER_TIME": "2"},
    {"SIMPMU_PAGES": "4"},
    {"SIMPMU_RDPMC": "0"},
    {"PAPIFAST_STOP": "real"},
    {},
    {"PAPIFAST_STOP": "real", "SIMPMU_RDPMC": "0"},
    {},
]
EVENTS = """PAPI_TOT_INS PAPI_TOT_CYC PAPI_BR_INS PAPI_L1_DCM PAPI_L1_TCM PAPI_BR_CN PAPI_BR_NTK
    PAPI_BR_TKN PAPI_BR_PRC PAPI_DP_OPS INST_RETIRED:ANY_P INST_RETIRED:ANY_P:c=1
    INST_RETIRED:ANY_P:u=0:k=1""".split()
FACT = re.compile(r"^fact (\S+) (\d+)$", re.MULTILINE)
TIMEOUT_SECONDS = 120
RACES = "test/racing/racing_test"


@dataclass
class Run:
    command: list[str]
    environment: dict[str, str]
    transcript: bytes = b""
    facts: Counter[str] = field(default_factory=Counter)
    finished: bool = False

    def perform(self) -> "Run":
        try:
            result = subprocess.run(
                self.command, env=self.environment, capture_output=True, timeout=TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired as expiry:
            self.transcript = expiry.stdout or b""
            return self
        self.transcript = result.stdout
        self.finished = result.returncode == 0 and result.stdout.endswith(b"end\n")
        for name, value in FACT.findall(result.stderr.decode(errors="replace")):
            self.facts[name] = int(value)
        return self

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return shlex.join(["env", "-i", *settings, *self.command])


def first_difference(stock: Run, fast: Run) -> str:
    pairs = itertools.zip_longest(
        stock.transcript.splitlines(), fast.transcript.splitlines(), fillvalue=b""
    )
    for number, (left, right) in enumerate(pairs, 1):
        if left != right:
            return f"line {number}\n  stock:    {left.decode()}\n  papifast: {right.decode()}"
    return "the end"


def compare(options: argparse.Namespace, seed: int) -> Counter[str]:
    features = options.features or FEATURES[seed % len(FEATURES)]
    program = options.build / "test/programs/sequence"
    simulator = options.build / "test/rigs/simpmu/libsimpmu.so"
    library = options.build / "src/preload/libpapifast.so"
    command = [str(program), "-f", features, str(seed), str(options.steps), *EVENTS]
    shared = {"LIBPFM_FORCE_PMU": "skl", "SIMPMU_PATCH": "1", **MOODS[seed % len(MOODS)]}
    if "v" in features:
        shared.pop("SIMPMU_PAGES", None)  # Stock PAPI crashes on a profile that it could not map.
    if "LD_LIBRARY_PATH" in os.environ:
        shared["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]

    stock = Run(command, {**shared, "SIMPMU_RDPMC": "0", "LD_PRELOAD": str(simulator)}).perform()
    if not stock.finished:
        print(f"stock PAPI did not finish: {stock}", flush=True)
        return Counter(unjudged=1)
    fast = Run(command, {**shared, "LD_PRELOAD": f"{library}:{simulator}"}).perform()
    totals = Counter(sequences=1, calls=stock.facts["sequence.calls"])
    for kind in ("hot_reads", "hot_controls"):
        totals["hot"] += fast.facts[f"{kind}.calls"]
        totals[f"served_{kind}"] += fast.facts[f"{kind}.served"]
    if not fast.finished or fast.transcript != stock.transcript:
        verb = "differs" if fast.finished else "did not finish, and differs"
        print(f"{fast}\n  {verb} at {first_difference(stock, fast)}", flush=True)
        totals["differences"] = 1
    return totals


def soak(options: argparse.Namespace) -> Counter[str]:
    totals: Counter[str] = Counter()
    seeds: Iterator[int] = itertools.count(options.first_seed)
    pending: set[Future[Counter[str]]] = set()
    with ThreadPoolExecutor(options.jobs) as pool:
        while True:
            failures = totals["differences"] + totals["unjudged"]
            go_on = totals["calls"] < options.calls and failures < options.give_up
            while go_on and len(pending) < options.jobs:
                pending.add(pool.submit(compare, options, next(seeds)))
            if not pending:
                return totals
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            for future in done:
                totals.update(future.result())


def sequences_agree(options: argparse.Namespace) -> bool:
    begin = time.monotonic()
    totals = soak(options)
    served = totals["served_hot_reads"] + totals["served_hot_controls"]
    print(
        f"{totals['calls']} calls in {totals['sequences']} sequences, "
        f"{time.monotonic() - begin:.0f} s: {totals['differences']} sequences differ\n"
        f"{served} of {totals['hot']} calls on hot sets took rdpmc and no system call",
        flush=True,
    )
    if totals["unjudged"]:
        print(f"stock PAPI did not finish {totals['unjudged']} more sequences")
    proved = totals["served_hot_controls"] > 0 and totals["calls"] >= options.calls
    return proved and not totals["differences"]


def races_pass(options: argparse.Namespace) -> bool:
    effort = {"RACE_CALLS": str(int(options.race_calls)), "RACE_SEED": str(options.first_seed)}
    command = [options.build / RACES, "--gtest_filter=*Race.*"]
    return subprocess.run(command, env=os.environ | effort, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="test/soak", description=__doc__)
    option = parser.add_argument
    option("calls", nargs="?", type=float, default=1e8, help="in sequences; 0 for none (1e8)")
    option("--race-calls", type=float, default=1e7, help="on each rig; 0 for none (1e7)")
    option("--build", type=Path, default=ROOT / "build-test", help="as test/run's")
    option("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    option("--first-seed", type=int, default=1000)
    option("--steps", type=int, default=10000, help="in each sequence")
    option("--features", help="these letters for every sequence")
    option("--give-up", type=int, default=20, help="after so many failed sequences")
    options = parser.parse_args()
    options.build = options.build.resolve()
    parts = ["test/programs/sequence", "src/preload/libpapifast.so"] if options.calls else []
    for part in parts + ([RACES] if options.race_calls else []):
        if not (options.build / part).exists():
            parser.error(f"{options.build} holds no {part}: run test/run, or give --build")

    agree = not options.calls or sequences_agree(options)
    return 0 if (not options.race_calls or races_pass(options)) and agree else 1


if __name__ == "__main__":
    sys.exit(main())
