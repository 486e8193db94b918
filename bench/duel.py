"""Times commands that do the same job, in turn, and prints them as one row each."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.measure import ContenderError, Usage, measure
from bench.race import HOPELESS
from bench.targets import MIB


@dataclass(frozen=True)
class Duel:
    title: str
    commands: dict[str, list[str]]  # towline's comes first, and the others are held against it.
    check: Callable[[str], None]  # Given the contender's name, it raises ContenderError where the output is wrong.
    clean: Callable[[], None]
    server_cpu_seconds: Callable[[], float] | None = None


@dataclass
class _Times:
    usages: list[Usage] = field(default_factory=list)
    server_cpu_seconds: list[float] = field(default_factory=list)
    failure: str = ""

    @property
    def seconds(self) -> float:
        return median(usage.seconds for usage in self.usages)


HEADER = (
    "| Job | Contender | Runs | Wall s | Against towline | Client CPU s | Server CPU s | Peak MiB |\n"
    "| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |"
)


def fight(duel: Duel, repeats: int, only: tuple[str, ...], scratch: Path) -> bool:
    """Whether towline's output was right."""
    times = {name: _Times() for name in duel.commands if name.lower().startswith(only)}
    server_cpu = duel.server_cpu_seconds or float
    for _ in range(repeats):
        for name, own in times.items():
            peers = [each.seconds for other, each in times.items() if each.usages and not other.startswith("towline")]
            if own.failure or (own.usages and not name.startswith("towline") and own.seconds > HOPELESS * min(peers)):
                continue
            try:
                before = server_cpu()
                usage = measure(duel.commands[name], scratch)
                own.server_cpu_seconds.append(server_cpu() - before)
                duel.check(name)
                own.usages.append(usage)
            except ContenderError as error:
                own.failure = str(error)
            duel.clean()
            print(f"{duel.title}: {name}: {own.failure or f'{own.usages[-1].seconds:.3f} s'}", file=sys.stderr)
    first = next(iter(times.values()), _Times())
    for name, own in times.items():
        cells = [own.failure] if own.failure else _figures(own, first, duel)
        print("| " + " | ".join([duel.title if own is first else "", name, *cells]) + " |", flush=True)
    return not any(own.failure for name, own in times.items() if name.startswith("towline"))


def _figures(own: _Times, first: _Times, duel: Duel) -> list[str]:
    return [
        str(len(own.usages)),
        f"{own.seconds:.2f}",
        "" if first.failure else f"{own.seconds / first.seconds:.2f}x",
        f"{median(usage.cpu_seconds for usage in own.usages):.2f}",
        f"{median(own.server_cpu_seconds):.2f}" if duel.server_cpu_seconds else "",
        f"{median(usage.peak_bytes for usage in own.usages) / MIB:.0f}",
    ]
