"""The results, as Markdown."""

import platform
import re
from importlib import metadata
from pathlib import Path

from bench.contenders import Role
from bench.extras import EXTRAS
from bench.race import Race, Result
from bench.targets import MIB, verdicts
from bench.task import CORES

PACKAGES = ["adbc-driver-postgresql", "apitap", "connectorx", "duckdb", "polars"]


def machine_line(output: str) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    versions = [f"{name} {metadata.version(name)}" for name in PACKAGES]
    versions += [f"newest duckdb {found.version}" for found in metadata.distributions(path=[str(EXTRAS / "duckdb")])]
    return f"{CORES} cores of {model[1] if model else platform.machine()}, output on {output}; {', '.join(versions)}."


def race_table(race: Race) -> str:
    head = [
        "Contender",
        "Runs",
        "Wall s",
        "Against towline",
        "Client CPU s",
        "Peak MiB",
        "Output MB",
        "DuckDB reads in s",
    ]
    ours = next(iter(race.finishers(Role.TOWLINE)), None)
    rows = [_figures(result, ours) for result in race.results if not result.failure]
    notes = [f"- {result.contender.name}: {result.failure}" for result in race.results if result.failure]
    if race.job.throttled_seconds:
        notes.append(f"- The floor, which is the total work divided by the workers, is {race.job.throttled_seconds} s.")
    title = f"### {race.job.title}: {race.data.shape.name}, {race.data.rows:,} rows"
    return "\n\n".join(part for part in [title, _table(head, rows, "---:"), "\n".join(notes)] if part)


def targets_table(races: list[Race]) -> str:
    rows = []
    for race in races:
        for result in race.results:
            if result.contender.role != Role.TOWLINE:
                continue
            job = f"{race.job.title}{result.contender.name.removeprefix('towline')} ({race.data.shape.name})"
            if result.failure:
                rows.append([job, "result", result.failure, "the source's rows", "**no**"])
                continue
            for verdict in verdicts(race, result):
                rows.append(
                    [job, verdict.subject, verdict.measured, verdict.target, "yes" if verdict.met else "**no**"]
                )
    return "### Targets\n\n" + _table(["Job", "Of", "Measured", "Target", "Met"], rows, "---")


def _figures(result: Result, ours: Result | None) -> list[str]:
    return [
        result.contender.name,
        str(len(result.trials)),
        f"{result.seconds:.3f}" if result.seconds < 1 else f"{result.seconds:.2f}",
        f"{result.seconds / ours.seconds:.2f}x" if ours else "",
        f"{result.cpu_seconds:.2f}",
        f"{result.peak_bytes / MIB:.0f}",
        f"{result.output_bytes / 1e6:.1f}" if result.output_bytes else "",
        f"{result.read_seconds:.3f}" if result.read_seconds else "",
    ]


def _table(head: list[str], rows: list[list[str]], alignment: str) -> str:
    rule = ["---"] + [alignment] * (len(head) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])
