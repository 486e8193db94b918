"""Peers that environment.yml cannot hold. Each is fetched on first use, into the benchmark's environment."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from bench.measure import ContenderError

EXTRAS = Path(sys.prefix) / "extras"


@cache
def newest_duckdb() -> Path:
    """A folder for PYTHONPATH. The environment's DuckDB is the last one whose postgres extension is packaged."""
    folder = EXTRAS / "duckdb"
    if not folder.exists():
        _fetch([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={folder}", "duckdb"])
    return folder


@cache
def pgcopydb() -> Path:
    """The one on PATH, else Debian's or Ubuntu's package, unpacked: conda-forge has none."""
    if installed := shutil.which("pgcopydb"):
        return Path(installed)
    folder = EXTRAS / "pgcopydb"
    if not folder.exists():
        EXTRAS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            _fetch(["apt-get", "download", "pgcopydb"], scratch)
            _fetch(["dpkg", "--extract", *map(str, Path(scratch).glob("*.deb")), str(folder)])
    return folder / "usr" / "bin" / "pgcopydb"


def _fetch(command: list[str], folder: str | None = None) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ContenderError(f"missing: `{' '.join(command)}` failed") from error
