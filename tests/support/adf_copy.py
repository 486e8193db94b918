"""A factory with a lake and a database, for tests of Copy."""

import contextlib
import functools
import http.server
import itertools
import json
import threading

from support.adf import Factory, copy, location
from support.stores import LocalFolder

CSV = {"firstRowAsHeader": True}


class CopyFactory(Factory):
    def __init__(self, towline):
        super().__init__(towline)
        self.lake = LocalFolder(towline.folder / "lake")
        self.service("Lake", "AzureBlobFS", bind="./lake")
        self._numbers = itertools.count()

    def files(self, kind, path, service="Lake", **properties):
        """`path` is CONTAINER/FOLDER/FILE, and ends in / for a folder."""
        container, _, rest = path.partition("/")
        folder, _, file = rest.rpartition("/")
        where = location(container, folder or None, file or None)
        return self.dataset(f"Files{next(self._numbers)}", kind, service, location=where, **properties)

    def table(self, url, name=None, schema=None):
        self.service("Db", "AzureSqlDatabase", bind=url)
        return self.dataset(f"Table{next(self._numbers)}", "AzureSqlTable", "Db", schema=schema, table=name)

    def copy(self, origin, target, source=None, sink=None, status=0, live=False, **properties):
        """The output of a Copy, or with a `status` all that the run printed."""
        step = copy("Copy", origin, target, source=source or {}, sink=sink or {}, **properties)
        self.report = self.run(step, status=status, live=live)
        return json.dumps(self.report) + self.report.stderr if status else self.report.output("Copy")

    def check(self, origin, target, source=None, sink=None, **properties):
        """The status of a pipeline with this Copy, and its findings as text."""
        self.pipeline("Main", copy("Copy", origin, target, source=source or {}, sink=sink or {}, **properties))
        with self.towline.start("check", self.folder, *self.bind(), "--json") as process:
            (pipeline,) = json.load(process.stdout)["pipelines"]
        return pipeline["status"], json.dumps(pipeline["findings"])


class _Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append((self.path, self.headers.get("Authorization")))


@contextlib.contextmanager
def serve(folder):
    """A web server of the folder's files, with `url` and the `requests` that it had."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Files, directory=folder)) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
