"""The jobs that copy file trees."""

import contextlib
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from support.azurite import AzuriteServer
from support.minio import MinioServer
from support.proxy import Proxy, RateLimit, delayed

from bench.contenders import PROGRAM
from bench.duel import Duel
from bench.measure import ContenderError

type Sizes = dict[str, int]

SAMPLED_FILES = 40
MOST_LINKS = 60_000
THROTTLED_REQUESTS_PER_SECOND = 200
COPY = [str(PROGRAM), "copy"]
RCLONE = ["rclone", "copy", "--config=", "--transfers=16", "--checkers=16", "--no-check-dest", "--ignore-checksum"]


def skewed(files: int) -> Sizes:
    """99% of the files are in one deep folder."""
    return {(f"f{n}/only" if n % 100 == 0 else f"a/b/c/d/{n}"): 1000 + n * 7919 % 15_000 for n in range(files)}


def even(files: int) -> Sizes:
    return {f"f{n % 100}/{n}": size for n, size in enumerate(skewed(files).values())}


LAKE = skewed(20_000) | {"a/b/c/d/large": 700_000_000}


class Lakes(contextlib.ExitStack):
    """Makes each job's files and servers when it is first needed."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._out = folder, folder / "out"
        self._uploaded: set[str] = set()

    def jobs(self) -> dict[str, Callable[[], Iterator[Duel]]]:
        return {
            "lake-local": self._local,
            "lake-upload": lambda: self._upload("Lake to MinIO", "lake", LAKE),
            "lake-download": self._download,
            "lake-buckets": self._between_buckets,
            "lake-1mb": lambda: self._upload(
                "1,000 files of 1 MB to MinIO", "1mb", {str(n): 10**6 for n in range(1000)}
            ),
            "lake-500mb": lambda: self._upload(
                "20 files of 500 MB to MinIO", "500mb", {str(n): 5 * 10**8 for n in range(20)}
            ),
            "lake-azurite": self._azurite,
            "lake-skew": self._skew,
            "lake-throttled": self._throttled,
            "lake-million": self._million,
        }

    def _tree(self, name: str, sizes: Sizes) -> Path:
        """Empty and large files of one size are links to one file, so that the source takes little room."""
        root = self._folder / name
        if root.exists():
            return root
        originals: dict[int, Path] = {}
        for relative, size in sizes.items():
            path = root / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            if size in originals and originals[size].stat().st_nlink < MOST_LINKS:
                os.link(originals[size], path)
                continue
            with path.open("wb") as file:
                for start in range(0, size, 1 << 24):
                    file.write(os.urandom(min(1 << 24, size - start)))
            if size == 0 or size > 10**6:
                originals[size] = path
        return root

    @cached_property
    def _minio(self) -> MinioServer:
        server = self.enter_context(MinioServer())
        for bucket in ("source", "target"):
            server.client.create_bucket(Bucket=bucket)
        return server

    def _with_s3(self, command: list[str], port: int | None = None) -> list[str]:
        endpoint = f"http://127.0.0.1:{port or self._minio.port}"
        settings = {
            "AWS_ACCESS_KEY_ID": self._minio.key_id,
            "AWS_SECRET_ACCESS_KEY": self._minio.secret,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        settings |= dict.fromkeys(["AWS_ENDPOINT_URL", "S3_ENDPOINT_URL", "RCLONE_S3_ENDPOINT"], endpoint)
        settings |= {
            f"RCLONE_S3_{name}": "true" for name in ("ENV_AUTH", "NO_HEAD", "NO_CHECK_BUCKET", "DISABLE_CHECKSUM")
        }
        settings["RCLONE_S3_PROVIDER"] = "Minio"
        return ["env", "--unset=AWS_CA_BUNDLE", *(f"{name}={value}" for name, value in settings.items()), *command]

    def _s3_copies(self, source: str, target: str) -> dict[str, list[str]]:
        commands = {
            "towline": [*COPY, source, target],
            "s5cmd": ["s5cmd", "--log=error", "--numworkers=32", "cp", f"{source}*", target],
            "rclone": [*RCLONE, *(end.replace("s3://", ":s3:") for end in (source, target))],
        }
        return {name: self._with_s3(command) for name, command in commands.items()}

    def _in_bucket(self, name: str, sizes: Sizes) -> str:
        url = f"s3://source/{name}/"
        if name not in self._uploaded:
            subprocess.run(self._s3_copies(f"{self._tree(name, sizes)}/", url)["s5cmd"], check=True)
            self._uploaded.add(name)
        return url

    def _to_folder(self, title: str, root: Path, sizes: Sizes, commands: dict[str, list[str]], remote: bool) -> Duel:
        def check(_: str) -> None:
            found = {
                os.path.join(folder, name)[len(str(self._out)) + 1 :]: os.stat(os.path.join(folder, name)).st_size
                for folder, _, names in os.walk(self._out)
                for name in names
            }
            _compare(root, sizes, found, lambda name: (self._out / name).read_bytes())

        server_cpu = self._minio.cpu_seconds if remote else None
        return Duel(title, commands, check, lambda: shutil.rmtree(self._out, ignore_errors=True), server_cpu)

    def _to_bucket(self, title: str, root: Path, sizes: Sizes, commands: dict[str, list[str]]) -> Duel:
        client = self._minio.client

        def check(_: str) -> None:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket="target")
            found = {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}
            _compare(root, sizes, found, lambda name: client.get_object(Bucket="target", Key=name)["Body"].read())

        return Duel(title, commands, check, lambda: self._minio.empty("target"), self._minio.cpu_seconds)

    def _local(self) -> Iterator[Duel]:
        root = self._tree("lake", LAKE)
        ends = [f"{root}/", f"{self._out}/"]
        commands = {"towline": [*COPY, *ends], "rclone": [*RCLONE, "--inplace", *ends]}
        yield self._to_folder("Lake, local to local", root, LAKE, commands, remote=False)
        commands = {"towline": [*COPY, *ends], "cp -r": ["cp", "-r", *ends]}
        yield self._to_folder("The same, beside cp", root, LAKE, commands, remote=False)

    def _upload(self, title: str, name: str, sizes: Sizes) -> Iterator[Duel]:
        root = self._tree(name, sizes)
        yield self._to_bucket(title, root, sizes, self._s3_copies(f"{root}/", "s3://target/"))

    def _download(self) -> Iterator[Duel]:
        commands = self._s3_copies(self._in_bucket("lake", LAKE), f"{self._out}/")
        yield self._to_folder("Lake from MinIO", self._tree("lake", LAKE), LAKE, commands, remote=True)

    def _between_buckets(self) -> Iterator[Duel]:
        commands = self._s3_copies(self._in_bucket("lake", LAKE), "s3://target/")
        yield self._to_bucket("Lake, bucket to bucket", self._tree("lake", LAKE), LAKE, commands)

    def _azurite(self) -> Iterator[Duel]:
        sizes = skewed(2000) | {"large": 100_000_000}
        root = self._tree("azure", sizes)
        with AzuriteServer() as server:
            container = server.client().create_container("target")
            secret = f"AZURE_STORAGE_CONNECTION_STRING={server.connection_string()}"
            rclone = [f"--azureblob-sas-url={server.sas_url('target')}", "--azureblob-disable-checksum"]
            commands = {
                "towline": ["env", secret, *COPY, f"{root}/", "az://target/"],
                "rclone": [*RCLONE, *rclone, str(root), ":azureblob:target"],
            }

            def check(_: str) -> None:
                found = {blob.name: blob.size for blob in container.list_blobs()}
                _compare(root, sizes, found, lambda name: container.download_blob(name).readall())

            def clean() -> None:
                container.delete_container()
                container.create_container()

            yield Duel("2,000 files and 100 MB to Azurite", commands, check, clean, server.cpu_seconds)

    def _skew(self) -> Iterator[Duel]:
        for title, files, remote in [("local", 100_000, False), ("from MinIO, 20 ms away", 3000, True)]:
            trees = {"towline, even": even(files), "towline, skewed": skewed(files)}
            with contextlib.ExitStack() as stack:
                proxy = stack.enter_context(Proxy(self._minio.port, delayed(0.02))) if remote else None
                duels = {}
                for contender, sizes in trees.items():
                    name = f"{contender.split()[1]}-{files}"
                    root = self._tree(name, sizes)
                    command = [*COPY, self._in_bucket(name, sizes) if proxy else f"{root}/", f"{self._out}/"]
                    commands = {contender: self._with_s3(command, proxy.port) if proxy else command}
                    duels[contender] = self._to_folder("", root, sizes, commands, remote=False)
                yield _joined(f"{files:,} files, {title}", duels)

    def _throttled(self) -> Iterator[Duel]:
        sizes = skewed(10 * THROTTLED_REQUESTS_PER_SECOND)
        root = self._tree("throttled", sizes)
        with Proxy(self._minio.port, RateLimit(THROTTLED_REQUESTS_PER_SECOND)) as proxy:
            command = self._with_s3([*COPY, f"{root}/", "s3://target/", "--parallel", "200"], proxy.port)
            yield self._to_bucket("200 workers; a proxy allows the job in 10 s", root, sizes, {"towline": command})

    def _million(self) -> Iterator[Duel]:
        sizes = dict.fromkeys(skewed(1_000_000), 0)
        root = self._tree("million", sizes)
        commands = {"towline": [*COPY, f"{root}/", f"{self._out}/"]}
        yield self._to_folder("A million empty files, local", root, sizes, commands, remote=False)


def _joined(title: str, duels: dict[str, Duel]) -> Duel:
    commands = {name: duel.commands[name] for name, duel in duels.items()}
    return Duel(title, commands, lambda name: duels[name].check(name), next(iter(duels.values())).clean)


def _compare(root: Path, sizes: Sizes, found: Sizes, read: Callable[[str], bytes]) -> None:
    """Every name and size, and the bytes of the largest file and of some random ones."""
    if {name: size for name, size in found.items() if not name.startswith("_towline") and name[-1] != "/"} != sizes:
        raise ContenderError("wrong output: its names or sizes differ from the source")
    small = [name for name, size in sizes.items() if size <= 10**6]
    for name in [max(sizes, key=sizes.__getitem__), *random.sample(small, min(len(small), SAMPLED_FILES))]:
        if read(name) != (root / name).read_bytes():
            raise ContenderError(f"wrong output: {name} differs")
