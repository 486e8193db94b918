"""One adapter a store, which fills and reads an empty folder in it with a client that we did not write.

To put a store through tests/test_stores.py: subclass Folder, yield it from a fixture that also gives `towline` the
credentials, and add the fixture's name to STORES.
"""

import os
import uuid

STORES = ["local", "s3", "gs", "azure", "sftp", "hdfs"]


class Folder:
    real_folders = False  # Else a folder is a prefix.
    keeps_metadata = False  # Content types and the user's metadata.
    page_size = None  # The most entries in one answer to a listing.
    secrets = ()  # Text that no output may hold.
    port = None  # Of a server that speaks plain HTTP. Such a store has `route_through` too.

    def url(self, name=""):
        """For `towline`. A name is relative to this folder, and the folder's own URL ends in "/"."""
        raise NotImplementedError

    def write(self, name, data):
        """Makes missing folders. Where the store `keeps_metadata`, it takes `content_type` and `metadata` too."""
        raise NotImplementedError

    def read(self, name):
        raise NotImplementedError

    def names(self):
        """Of all files at any depth, hidden ones included, sorted."""
        raise NotImplementedError

    def describe(self, name):
        """A file's content type and its metadata, where the store `keeps_metadata`."""
        raise NotImplementedError

    def open_uploads(self):
        """Staged data that `names` does not show."""
        return []

    def spoil_credentials(self):
        """Gives `towline` wrong credentials, and returns their secret text. None where the store has none."""
        return None

    def route_through(self, port):
        """Makes `towline` reach the server through this loopback port."""
        raise NotImplementedError

    def fill(self, files):
        for name, data in files.items():
            self.write(name, data)

    def files(self, prefix=""):
        """The bytes of each file below `prefix`, by the rest of its name. Towline's manifest is left out."""
        return {
            name.removeprefix(prefix): self.read(name)
            for name in self.names()
            if name.startswith(prefix) and not name.rpartition("/")[2].startswith("_towline")
        }


class LocalFolder(Folder):
    real_folders = True

    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)

    def url(self, name=""):
        return f"{self.path}/{name}"

    def write(self, name, data):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data)

    def read(self, name):
        return (self.path / name).read_bytes()

    def names(self):
        return sorted(
            os.path.relpath(os.path.join(folder, name), self.path)
            for folder, _, names in os.walk(self.path)
            for name in names
        )


class S3Folder(Folder):
    """A bucket of its own."""

    keeps_metadata = True
    page_size = 1000
    scheme = "s3"

    def __init__(self, server, towline):
        self.server, self.client, self.env = server, server.client, towline.env
        self.port, self.secrets = server.port, (server.secret,)
        self.bucket = f"b-{uuid.uuid4().hex[:12]}"

    def __enter__(self):
        self.client.create_bucket(Bucket=self.bucket)
        self.give_secret(self.server.secret)
        self.route_through(self.port)
        return self

    def __exit__(self, *_):
        keys = [{"Key": key} for key in self.keys()]
        for start in range(0, len(keys), self.page_size):
            self.client.delete_objects(Bucket=self.bucket, Delete={"Objects": keys[start : start + self.page_size]})
        self.client.delete_bucket(Bucket=self.bucket)

    def url(self, name=""):
        return f"{self.scheme}://{self.bucket}/{name}"

    def write(self, name, data, content_type="binary/octet-stream", metadata=None):
        self.client.put_object(
            Bucket=self.bucket, Key=name, Body=data, ContentType=content_type, Metadata=metadata or {}
        )

    def read(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=name)["Body"].read()

    def keys(self):
        """Folder markers too."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        return sorted(item["Key"] for page in pages for item in page.get("Contents", []))

    def names(self):
        return [key for key in self.keys() if not key.endswith("/")]

    def describe(self, name):
        head = self.client.head_object(Bucket=self.bucket, Key=name)
        return head["ContentType"], head["Metadata"]

    def open_uploads(self):
        return [upload["Key"] for upload in self.client.list_multipart_uploads(Bucket=self.bucket).get("Uploads", [])]

    def give_secret(self, secret):
        self.env.update(AWS_ACCESS_KEY_ID=self.server.key_id, AWS_SECRET_ACCESS_KEY=secret)

    def spoil_credentials(self):
        self.give_secret("not-the-secret-7c1d")
        return "not-the-secret-7c1d"

    def route_through(self, port):
        self.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
