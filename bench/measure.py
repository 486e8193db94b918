"""Times one process."""

import json
import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# Where, in its scratch folder, a command may leave a wall and a CPU time that replace those of its whole process.
OWN_TIMES = "times.json"


class ContenderError(Exception):
    """A contender is missing, failed or wrote the wrong rows."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command: list[str], scratch: Path) -> Usage:
    # A child's peak memory starts at its parent's size. GNU time is a parent small enough not to show.
    peak = scratch / "peak"
    (scratch / OWN_TIMES).unlink(missing_ok=True)
    wrapped = ["time", "--format=%M", f"--output={peak}", *command]
    wall, cpu = time.perf_counter(), _children_cpu_seconds()
    done = subprocess.run(wrapped, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    wall, cpu = time.perf_counter() - wall, _children_cpu_seconds() - cpu
    if done.returncode != 0:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ContenderError(f"failed with status {done.returncode}: {last_line}")
    if (scratch / OWN_TIMES).exists():
        wall, cpu = json.loads((scratch / OWN_TIMES).read_text())
    return Usage(wall, cpu, int(peak.read_text()) * 1024)


def _children_cpu_seconds() -> float:
    """Counts only children that have ended, which leaves out the server."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
