"""Results as Markdown tables, padded so that they also read well on a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from model import Experiment, Fields, Key, Results, View
from rigs import Rig

QUANTILES = ("min", "p25", "p50", "p75", "p99", "max")


def number(value: float) -> str:
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def table(header: list[str], rows: list[list[str]], text_columns: int = 1) -> str:
    widths = [max(3, *(len(cell) for cell in column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * w if i < text_columns else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            cell.ljust(width) if i < text_columns else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(cells, widths, strict=True))
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(line(cells) for cells in (header, rule, *rows))


def views(rig: Rig, experiment: Experiment) -> list[View]:
    return [view for view in experiment.views if not view.rigs or rig.name in view.rigs]


def grid(results: Results, rig: Rig, experiment: Experiment, field: str) -> dict[str, list[Key]]:
    """The keys that have figures, by case."""
    rows = {
        case.label: [
            key
            for role in experiment.roles
            if (key := Key(rig.name, experiment.name, case.label, role, field)) in results.runs
        ]
        for case in experiment.cases(rig)
    }
    return {label: keys for label, keys in rows.items() if keys}


def keys_of(results: Results, rig: Rig, experiment: Experiment, field: str) -> list[Key]:
    return [key for keys in grid(results, rig, experiment, field).values() for key in keys]


@dataclass
class Tables:
    results: Results
    comparisons: dict[Key, Fields]

    def speedup(self, key: Key) -> str:
        stock = replace(key, role="stock")
        if not (key in self.results.runs and stock in self.results.runs):
            return ""
        # A figure so near zero is mostly noise.
        if min(self.results.median(key), self.results.median(stock)) < 1:
            return ""
        comparison = self.comparisons.get(key, {})
        ratio = comparison.get("median_speedup") or self.results.median(
            stock
        ) / self.results.median(key)
        interval = comparison.get("median_speedup_ci")
        return f"{number(ratio)}x" + (
            f" ({' to '.join(map(number, interval))})" if interval else ""
        )

    def cell(self, key: Key) -> str:
        if key not in self.results.runs:
            return ""
        median = self.results.median(key)
        interval = self.comparisons.get(key, {}).get("b", {}).get("median_ci")
        if not interval or median <= 0 or interval[0] == interval[1]:
            return number(median)
        return f"{number(median)} ±{max(median - interval[0], interval[1] - median) / median:.0%}"

    def medians(self, rig: Rig, experiment: Experiment, view: View) -> Iterator[str]:
        rows = grid(self.results, rig, experiment, view.field)
        present = {key.role for keys in rows.values() for key in keys}
        roles = [role for role in experiment.roles if role in present]
        header = [view.caption.format(unit=rig.unit), *(rig.contenders[r].label for r in roles)]
        cells = [
            [label, *(self.cell(replace(keys[0], role=role)) for role in roles)]
            for label, keys in rows.items()
        ]
        if view.ratio:
            header.append(f"{rig.contenders['stock'].label} / papifast")
            for row, keys in zip(cells, rows.values(), strict=True):
                row.append(self.speedup(replace(keys[0], role="papifast")))
        if rows:
            yield table(header, cells)

    def distributions(self, rig: Rig, experiment: Experiment) -> Iterator[str]:
        """Each quantile is the median of the runs' own, but the extremes are over all runs."""

        def across_runs(key: Key) -> float:
            extreme = {"min": min, "max": max}.get(key.field)
            return extreme(self.results.runs[key]) if extreme else self.results.median(key)

        rows = [
            [
                key.case,
                rig.contenders[key.role].label,
                *(number(across_runs(replace(key, field=name))) for name in QUANTILES),
            ]
            for key in keys_of(self.results, rig, experiment, "p99")
            if key.role in ("stock", "papifast", "floor")
        ]
        if rows:
            yield table([f"single calls, {rig.unit}", "", *QUANTILES], rows, 2)

    def spreads(self, rig: Rig, experiment: Experiment) -> Iterator[str]:
        def spread(key: Key) -> str:
            side = self.comparisons[key]["b"]
            return " / ".join(number(side[name]) for name in ("min", "q1", "q3", "max"))

        rows = [
            [label, *map(spread, keys)]
            for label, keys in grid(self.results, rig, experiment, "cost").items()
            if len(keys) == len(experiment.roles) and all(key in self.comparisons for key in keys)
        ]
        if rows:
            labels = (rig.contenders[role].label for role in experiment.roles)
            yield table(["spread of runs: min / q1 / q3 / max", *labels], rows)

    def retries(self, rig: Rig, experiment: Experiment) -> Iterator[str]:
        rows = []
        for label, (key,) in grid(self.results, rig, experiment, "retries").items():
            retries = sum(self.results.runs[key])
            reads = sum(self.results.runs[replace(key, field="reads")])
            rows.append([label, number(reads), number(retries), number(1e6 * retries / reads)])
        if rows:
            yield table(["all runs together", "reads", "retries", "a million"], rows)

    def of_experiment(self, rig: Rig, experiment: Experiment, detailed: bool) -> list[str]:
        found = [t for view in views(rig, experiment) for t in self.medians(rig, experiment, view)]
        if detailed and experiment.name == "calls":
            found += self.distributions(rig, experiment)
        if experiment.name == "conditions":
            found += self.spreads(rig, experiment)
        return [*found, *self.retries(rig, experiment)]

    def of_rig(self, rig: Rig, experiments: list[Experiment], detailed: bool) -> str:
        parts = []
        for experiment in experiments:
            if found := self.of_experiment(rig, experiment, detailed):
                parts += [f"#### {experiment.title}", *found]
        return "\n\n".join(parts)
