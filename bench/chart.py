"""Draws the share of time, or of overhead bytes, that Tautomer leaves."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The text stays text, and the file is the same for the same figures.
_STYLE: Any = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "tautomer"}

Rows = Sequence[Mapping[str, Any]]
"""What `bench.lowering.harness.run` records."""


def _draw_panel(axes: Axes, title: str, rows: Rows, models: Sequence[str]) -> None:
    pairs = [row["overhead_bytes"] for row in rows]
    shares = [max(ours, 1) / max(stock, 1) for stock, ours in pairs]
    places = [models.index(row["model"]) for row in rows]
    axes.barh(places, 1, color="#dde1e6")
    axes.barh(places, shares, color="#2166ac")
    for place, share in zip(places, shares, strict=True):
        inside = share > 0.4
        axes.text(
            share + (-0.02 if inside else 0.02),
            place,
            f"{share:.0%}",
            color="white" if inside else "black",
            ha="right" if inside else "left",
            va="center",
        )
    stock, ours = map(sum, zip(*pairs, strict=True))
    axes.set_title(f"{title}\n{ours / max(stock, 1):.0%} in total")
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def draw(pipelines: Mapping[str, Rows], path: Path) -> None:
    """Draws overhead bytes, in one panel for each of `pipelines`, whose keys are the titles."""
    models = list(dict.fromkeys(row["model"] for rows in pipelines.values() for row in rows))
    with matplotlib.rc_context(_STYLE):
        size = max(6, 1.2 + 1.7 * len(pipelines)), 1 + 0.25 * len(models)
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(1, len(pipelines), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (title, rows) in zip(panels, pipelines.items(), strict=True):
            _draw_panel(axes, title, rows, models)
        panels[0].set_yticks(range(len(models)), models)
        panels[0].set_ylim(len(models) - 0.5, -0.5)
        figure.suptitle(
            "Overhead bytes left by Tautomer, as a share of those left by the stock passes"
        )
        figure.savefig(path, metadata={"Date": None})


def draw_times(rows: Rows, path: Path) -> None:
    """Draws what `bench.speed` records. Each stock program's time is the whole width."""
    times = [[statistics.median(x["samples"]) * 1e3 for x in row["timings"][:2]] for row in rows]
    speedups = [statistics.median(row["speedups"][0]["samples"]) for row in rows]
    names = [row["name"] for row in rows]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7, 0.8 + 0.4 * len(rows)), layout="constrained")
        axes = figure.subplots()
        stock = axes.barh(names, 1, color="#dde1e6", label="ExecuTorch")
        ours = axes.barh(names, [1 / x for x in speedups], color="#2166ac", label="With Tautomer")
        axes.bar_label(stock, [f" {before:,.0f} ms" for before, _ in times])
        labels = [
            f"{t[1]:,.0f} ms, {x:.1f}\N{MULTIPLICATION SIGN}"
            for t, x in zip(times, speedups, strict=True)
        ]
        axes.bar_label(ours, labels, padding=4)
        axes.set(xticks=[], xlim=(0, 1.12), frame_on=False)
        axes.tick_params(length=0)
        axes.invert_yaxis()
        figure.suptitle("Time of one run on XNNPACK, on one thread")
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(path, metadata={"Date": None})
