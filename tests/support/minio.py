"""A throwaway MinIO server on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import boto3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

from support.postgres import ENVIRONMENTS, cpu_seconds_of, free_port, wait_until


class MinioServer:
    key_id = "towline-tests"
    secret = "minio/secret+4f9a1c"

    def __enter__(self):
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self._folder = tempfile.mkdtemp(prefix="towline-", dir="/dev/shm" if os.path.isdir("/dev/shm") else None)
        self._process = subprocess.Popen(
            [ENVIRONMENTS / "servers/bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "data"],
            cwd=self._folder,
            env={
                "HOME": self._folder,
                "MINIO_ROOT_USER": self.key_id,
                "MINIO_ROOT_PASSWORD": self.secret,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_API_REQUESTS_MAX": "1000",
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self.client = boto3.client(
                "s3",
                endpoint_url=self.endpoint,
                aws_access_key_id=self.key_id,
                aws_secret_access_key=self.secret,
                region_name="us-east-1",
                config=Config(proxies={}, s3={"addressing_style": "path"}),
            )
            wait_until(self._is_ready, "MinIO")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def cpu_seconds(self):
        return cpu_seconds_of(self._process)

    def empty(self, bucket):
        """Much quicker than deleting each object."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = AWSRequest("DELETE", f"{self.endpoint}/{bucket}", headers={"x-minio-force-delete": "true"})
        S3SigV4Auth(Credentials(self.key_id, self.secret), "s3", "us-east-1").add_auth(request)
        direct.open(urllib.request.Request(request.url, headers=dict(request.headers), method="DELETE"))
        trash = Path(self._folder, "data/.minio.sys/tmp/.trash")
        for entry in trash.iterdir():
            shutil.rmtree(entry, ignore_errors=True)
        self.client.create_bucket(Bucket=bucket)

    def _is_ready(self):
        assert self._process.poll() is None, "MinIO has ended"
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"{self.endpoint}/minio/health/cluster", timeout=5).status == 200
        except OSError:
            return False
