"""Turns the measurements into Markdown and CSV."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

import pandas as pd

from . import cores
from .checks import Finding
from .compare import Comparison


@dataclass
class Results:
    command: str
    versions: dict[str, str]
    skipped: dict[str, str]  # with the reason
    comparisons: list[Comparison] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{number(seconds / scale)} {unit}"
    return f"{number(seconds * 1e9)} ns"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    vectors = next((flag for flag in ("avx512f", "avx2") if flag in facts.get("flags", "").split()), None)
    name = facts.get("model name") or platform.processor() or platform.machine()
    return f"{name} ({vectors})" if vectors else name


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def headline(comparison: Comparison) -> list[str]:
    peer, row = comparison.fastest, comparison.row
    name, time, ratio = (
        (peer.contender, duration(peer.seconds), f"{number(comparison.ratio(peer))}×") if peer else ("", "", "")
    )
    target = f"{row.target:g}×" if row.target else ""
    return [
        row.title,
        comparison.unit,
        name,
        time,
        duration(comparison.ours.seconds),
        ratio,
        target,
        comparison.verdict,
    ]


def details(comparison: Comparison) -> list[list[str]]:
    return [
        [
            comparison.row.name,
            timing.contender,
            duration(timing.seconds),
            f"{duration(min(timing.times))} to {duration(max(timing.times))} in {len(timing.times)}",
            f"{number(comparison.ratio(timing))}×",
            timing.done,
            f"{timing.objective:.5f}",
            f"{timing.lead:+.1e}" + (f" ({timing.note})" if timing.note else ""),
        ]
        for timing in (comparison.ours, *comparison.peers)
    ]


def finding_row(finding: Finding) -> list[str]:
    unit = finding.unit if finding.unit == "×" else f" {finding.unit}"
    target = f"{'≥' if finding.at_least else '≤'} {finding.target:g}{unit}"
    return [finding.title, f"{number(finding.value)}{unit}", target, finding.verdict]


def markdown(results: Results) -> str:
    pinning = "" if cores.CAN_PIN else " This system cannot pin a process to a core."
    parts = [
        "# Benchmarks",
        f"`{results.command}` on {date.today()}: {processor()}, {len(cores.AVAILABLE)} cores, {platform.system()}, "
        f"Python {platform.python_version()}. One core unless a row says otherwise.{pinning}",
        "Versions: " + ", ".join(f"{name} {version}" for name, version in results.versions.items()) + ".",
    ]
    for label, reasons in (("Skipped", results.skipped), ("Failed", results.failures)):
        if reasons:
            parts.append(f"{label}: " + ", ".join(f"{name} ({reason})" for name, reason in reasons.items()) + ".")
    if results.comparisons:
        header = ["Work", "Time per", "Fastest peer", "Its time", "Our time", "Ratio", "Target", "Result"]
        parts += ["## Against the fastest peer", table(header, [headline(c) for c in results.comparisons])]
    if results.findings:
        header = ["Work", "Measured", "Target", "Result"]
        parts += ["## hmm-engine alone", table(header, [finding_row(finding) for finding in results.findings])]
    if results.comparisons:
        header = ["Row", "Contender", "Median", "Range of runs", "Ratio", "Work done", "Objective", "Our lead"]
        parts += ["## Every contender", table(header, [line for c in results.comparisons for line in details(c)])]
    return "\n\n".join(parts) + "\n"


def write(results: Results, folder: Path) -> None:
    timings = [
        {"row": c.row.name, "work": c.row.title, "per": c.unit, "seconds": timing.seconds, "ratio": c.ratio(timing)}
        | asdict(timing)
        | {"target": c.row.target, "result": c.verdict}
        for c in results.comparisons
        for timing in (c.ours, *c.peers)
    ]
    findings = [asdict(finding) | {"result": finding.verdict} for finding in results.findings]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "benchmarks.md").write_text(markdown(results), encoding="utf-8")
    pd.DataFrame(timings).to_csv(folder / "comparisons.csv", index=False)
    pd.DataFrame(findings).to_csv(folder / "checks.csv", index=False)
