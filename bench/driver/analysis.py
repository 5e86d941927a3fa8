"""Confidence intervals and verdicts. They all come from `papifast compare`."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from builder import step
from model import Fields, Key, Results
from runner import CPUS


def compare(tool: Path, baseline: list[float], candidate: list[float]) -> Fields:
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, name) for name in ("baseline", "candidate")]
        for file, values in zip(files, (baseline, candidate), strict=True):
            file.write_text("".join(f"{value:e}\n" for value in values))
        comparison: Fields = json.loads(step(tool, "compare", "--format", "json", *files))
    return dict(comparison["comparisons"][0])


def compare_with_stock(tool: Path, results: Results, keys: list[Key]) -> dict[Key, Fields]:
    """Side "b" of each comparison describes the key itself, with or without a stock twin."""

    def one(key: Key) -> Fields:
        stock = results.runs.get(replace(key, role="stock"))
        comparison = compare(tool, stock or results.runs[key], results.runs[key])
        return comparison if stock and key.role != "stock" else {"b": comparison["b"]}

    repeated = [key for key in keys if len(results.runs[key]) > 1]
    with ThreadPoolExecutor(len(CPUS)) as pool:
        return dict(zip(repeated, pool.map(one, repeated), strict=True))
