"""Hadoop's own mini cluster on loopback. It needs Java and some jars: see docs/architecture.md."""

import getpass
import http.client
import json
import subprocess
import tempfile
import urllib.parse
import uuid
from pathlib import Path

from support.postgres import free_port
from support.stores import Folder

PROGRAM = """
import org.apache.hadoop.hdfs.*;
class Cluster {
  public static void main(String[] arguments) throws Exception {
    var settings = new HdfsConfiguration();
    settings.setInt("dfs.ls.limit", 100);
    new MiniDFSCluster.Builder(settings, new java.io.File("data").getAbsoluteFile())
        .nameNodeHttpPort(Integer.parseInt(arguments[0])).build().waitActive();
    System.out.println("ready");
    System.in.read();
    System.exit(0);
  }
}
"""


class HdfsServer:
    def __init__(self, jars):
        self._jars = jars

    def __enter__(self):
        self.port = free_port()
        self._folder = tempfile.TemporaryDirectory(prefix="towline-")
        (Path(self._folder.name) / "Cluster.java").write_text(PROGRAM)
        self._process = subprocess.Popen(
            ["java", "-cp", f"{self._jars}/*", "Cluster.java", str(self.port)],
            cwd=self._folder.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert b"ready\n" in iter(self._process.stdout.readline, b""), "the cluster did not start"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        self._folder.cleanup()


class HdfsFolder(Folder):
    real_folders = True
    page_size = 100

    def __init__(self, server, towline):
        self.server, self.root = server, f"/{uuid.uuid4().hex[:12]}/"
        towline.env["HADOOP_USER_NAME"] = getpass.getuser()
        self._call("PUT", "", "MKDIRS")

    def url(self, name=""):
        return f"webhdfs://127.0.0.1:{self.server.port}{self.root}{name}"

    def write(self, name, data):
        self._call("PUT", name, "CREATE&overwrite=true", data)

    def read(self, name):
        return self._call("GET", name, "OPEN")

    def names(self, folder=""):
        names = []
        for status in json.loads(self._call("GET", folder, "LISTSTATUS"))["FileStatuses"]["FileStatus"]:
            name = folder + status["pathSuffix"]
            names += self.names(name + "/") if status["type"] == "DIRECTORY" else [name]
        return sorted(names)

    def _call(self, method, name, operation, data=None):
        path = urllib.parse.quote(self.root + name)
        url = f"http://127.0.0.1:{self.server.port}/webhdfs/v1{path}?op={operation}&user.name={getpass.getuser()}"
        for body in (None, data):
            connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)
            connection.request(method, "/" + url.split("/", 3)[3], body)
            response = connection.getresponse()
            answer, url = response.read(), response.getheader("location")
            connection.close()
            if response.status != 307:
                break
        assert response.status < 300, answer
        return answer
