"""Every peer's time as a multiple of ours, beside the target."""

from math import isfinite
from pathlib import Path

from matplotlib.figure import Figure

from .adapters import PEERS
from .compare import Comparison


def draw(comparisons: list[Comparison], path: Path) -> None:
    figure = Figure(figsize=(11, 1.6 + 0.36 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    for index, (name, marker) in enumerate(zip(PEERS, "osD^vP")):
        points = [
            (comparison.ratio(peer), line)
            for line, comparison in enumerate(comparisons)
            for peer in comparison.peers
            if peer.contender == name and peer.counts and isfinite(peer.objective)
        ]
        if points:
            axes.scatter(*zip(*points), marker=marker, color=f"C{index}", label=name, zorder=2)
    if targets := [(c.row.target, line) for line, c in enumerate(comparisons) if c.row.target]:
        axes.scatter(*zip(*targets), marker="|", s=220, color="black", label="target", zorder=3)
    axes.axvline(1, color="grey", linewidth=1, label="hmm-engine")
    axes.set_yticks(range(len(comparisons)), [comparison.row.title for comparison in comparisons])
    axes.set(xscale="log", xlabel="Peer's time ÷ hmm-engine's time, on one core", ylim=(len(comparisons) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(PEERS) + 2, frameon=False)
    figure.savefig(path, dpi=150)
