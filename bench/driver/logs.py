"""How long `papifast report` takes to merge the logs of a large job."""

import json
import struct
import tempfile
import zlib
from pathlib import Path

from builder import BUILD, LIBRARY, PROGRAMS, BenchError, step
from model import Key, Results
from rigs import Rig

LOGS = 10000
SECONDS = Key("host", "merge", f"{LOGS} logs", "papifast", "seconds")
MEGABYTES = Key("host", "merge", f"{LOGS} logs", "papifast", "megabytes")
# Offsets in a log, from papifast-log(5).
CHECKSUM, CHECKED_FROM, PROCESS_ID = 12, 16, 40


def real_log(rig: Rig, directory: Path) -> bytes:
    stats = rig.contenders["stats"].environment | {"PAPIFAST_STATS": str(directory)}
    trials = (f"{call},kind={rig.kind}" for call in ("start_stop", "read", "accum", "reset"))
    variables = (f"{name}={value}" for name, value in stats.items())
    step("env", "-i", "-C", BUILD, *variables, PROGRAMS / "papi_bench", *trials)
    for log in directory.glob("*.pflog"):
        return log.read_bytes()
    raise BenchError(f"{LIBRARY.name} wrote no log")


def write_copies(log: bytes, directory: Path) -> None:
    """Each gets an identity of its own, or the report would drop it as a duplicate."""
    copy = bytearray(log)
    for number in range(1, LOGS + 1):
        struct.pack_into("<Q", copy, PROCESS_ID, number)
        struct.pack_into("<I", copy, CHECKSUM, zlib.crc32(copy[CHECKED_FROM:]))
        (directory / f"{number}.pflog").write_bytes(copy)


def count_reads(csv: str) -> int:
    return sum(
        int(line.split(",")[2]) for line in csv.splitlines() if line.startswith("PAPI_read,")
    )


def measure_merge(tool: Path, rig: Rig, runs: int, results: Results) -> None:
    report = (tool, "report", "--format", "csv")
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as many:
        write_copies(real_log(rig, Path(one)), Path(many))
        expected = LOGS * count_reads(step(*report, one))
        for _ in range(runs):
            output = step(PROGRAMS / "stopwatch", "--", *report, many)
            ending = json.loads(output.splitlines()[-1])
            if ending["status"] != 0 or expected == 0 or count_reads(output) != expected:
                raise BenchError(f"papifast report did not add up all {LOGS} logs")
            results.add(SECONDS, ending["wall_us"] / 1e6)
            results.add(MEGABYTES, ending["peak_kib"] * 1024 / 1e6)
