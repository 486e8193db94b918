"""The folders, the server and the datasets of one run."""

import contextlib
import tempfile
from functools import cached_property
from pathlib import Path

from support.postgres import PostgresServer

from bench.dataset import Dataset
from bench.shapes import Shape

TMPFS = Path("/dev/shm")
DISK = Path(__file__).resolve().parents[1] / "build"

# No background work while a contender is timed. The write-ahead log is as in production.
SERVER_SETTINGS = {
    "autovacuum": "off",
    "checkpoint_timeout": "1d",
    "fsync": "on",
    "full_page_writes": "on",
    "max_wal_size": "32GB",
    "shared_buffers": "1GB",
}


class Lab(contextlib.ExitStack):
    """Leaving it stops the server and removes all but the data that it was told to keep."""

    def __init__(self, on_disk: bool, kept_data: Path | None) -> None:
        super().__init__()
        self._parent = DISK if on_disk else TMPFS
        self._kept_data = kept_data
        self._datasets: dict[tuple[str, int], Dataset] = {}

    @cached_property
    def server(self) -> PostgresServer:
        return self.enter_context(PostgresServer(SERVER_SETTINGS, tls=True, parent=self._parent))

    def dataset(self, shape: Shape, rows: int) -> Dataset:
        fresh = Dataset(shape, rows, self._data, lambda: self.server.new_database())
        return self._datasets.setdefault((shape.name, rows), fresh)

    def output_folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="towline-bench-", dir=self._parent)

    @cached_property
    def _data(self) -> Path:
        if self._kept_data is None:
            return Path(self.enter_context(self.output_folder()))
        self._kept_data.mkdir(parents=True, exist_ok=True)
        return self._kept_data.resolve()
