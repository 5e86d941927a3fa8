"""One picture for each table: a box for each contender's runs, on a logarithmic axis."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from model import Experiment, Key, Results
from rigs import Rig
from tables import keys_of, views

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "by_read": "#CC79A7",
    "stock": "#D55E00",
    "newer": "#E69F00",
    "papifast": "#0072B2",
    "unpatched": "#000000",
    "unparked": "#F0E442",
    "stats": "#56B4E9",
    "sampled": "#999999",
    "floor": "#009E73",
}
BOX_FIELDS = {"whislo": "min", "q1": "p25", "med": "p50", "q3": "p75", "whishi": "p99"}


def box_of_runs(results: Results, key: Key) -> dict[str, Any]:
    from matplotlib.cbook import boxplot_stats

    return dict(boxplot_stats(results.runs[key])[0])


def box_of_calls(results: Results, key: Key) -> dict[str, Any]:
    box = {part: results.median(replace(key, field=field)) for part, field in BOX_FIELDS.items()}
    return {**box, "fliers": [results.median(replace(key, field="max"))]}


def draw(rig: Rig, boxes: dict[Key, dict[str, Any]], title: str, axis: str, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    cases = list(dict.fromkeys(key.case for key in boxes))
    roles = [role for role in COLOURS if any(key.role == role for key in boxes)]
    height = 1.6 + len(cases) * (0.12 + 0.11 * len(roles))
    figure = Figure(figsize=(10, height), layout="constrained")
    axes = figure.subplots()
    pitch = 0.84 / len(roles)
    for key, box in boxes.items():
        colour = COLOURS[key.role]
        line = {"color": colour}
        position = cases.index(key.case) + (roles.index(key.role) + 0.5) * pitch - 0.42
        axes.bxp(
            [box],
            [position],
            widths=0.8 * pitch,
            vert=False,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": colour + "60", "edgecolor": colour},
            medianprops={**line, "linewidth": 2.5},
            whiskerprops=line,
            capprops=line,
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": colour},
        )
    for row in range(0, len(cases), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
    axes.set_yticks(range(len(cases)), cases)
    axes.set_ylim(len(cases) - 0.5, -0.5)
    medians = [box["med"] for box in boxes.values()]
    if min(medians) > 0 and max(medians) > 5 * min(medians):
        axes.set_xscale("log")
        axes.set_xlim(left=min(medians) / 2)
    axes.grid(axis="x", alpha=0.3)
    axes.set_xlabel(axis)
    axes.set_title(f"{title}\n{rig.title}", loc="left", fontsize=11)
    handles = [Patch(color=COLOURS[role], label=rig.contenders[role].label) for role in roles]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(path, dpi=100)


def plot_experiment(results: Results, rig: Rig, experiment: Experiment, directory: Path) -> None:
    stem = f"{rig.name}-{experiment.name}"
    for view in views(rig, experiment):
        keys = keys_of(results, rig, experiment, view.field)
        if (view.ratio or view.plotted) and keys and len(results.runs[keys[0]]) > 1:
            boxes = {key: box_of_runs(results, key) for key in keys}
            axis = f"{view.caption.format(unit=rig.unit)}; each box is the runs"
            draw(rig, boxes, experiment.title, axis, directory / f"{stem}-{view.field}.png")
    if experiment.name in ("calls", "papi_cost", "never-slower", "multiplex", "events", "threads"):
        keys = keys_of(results, rig, experiment, "p99")
        if keys:
            boxes = {key: box_of_calls(results, key) for key in keys}
            unit = "its own clock" if experiment.name == "papi_cost" else rig.unit
            axis = f"{unit}, single calls: minimum, quartiles, 99th percentile, maximum"
            draw(rig, boxes, experiment.title, axis, directory / f"{stem}-single-calls.png")
