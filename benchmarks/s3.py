"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on the PATH. It has dummy keys."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack

from pyarrow.fs import S3FileSystem

BUCKET, KEY, SECRET, REGION = "memories", "test", "testsecret", "us-east-1"
_SERVICES = ("master", "volume", "filer", "s3")
_FLAGS = {
    "dir": ".",
    "ip": "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": "false",
    "master.volumeSizeLimitMB": 256,
    "volume.max": 40,
    "s3.config": "s3.json",
    "s3.port.iceberg": 0,
}


class S3Server:
    def __init__(self, folder):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self._folder = folder
        flags = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
        self._ports = dict(zip(flags, _free_ports(len(flags)), strict=True))
        self.port = self._ports["s3.port"]
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.files = S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=f"http://127.0.0.1:{self.port}",
            allow_bucket_creation=True,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def options(self, port=None):
        return {
            "aws_endpoint": f"http://127.0.0.1:{port or self.port}",
            "aws_region": REGION,
            "aws_access_key_id": KEY,
            "aws_secret_access_key": SECRET,
            "allow_http": "true",
        }

    def start(self):
        command = ["weed", "server", "-s3", *(f"-{flag}={value}" for flag, value in (_FLAGS | self._ports).items())]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while not self._takes_writes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"SeaweedFS did not start:\n{(self._folder / 'log').read_text()[-2000:]}")
            time.sleep(0.2)

    def stop(self):
        """At once, as a crash would."""
        self._process.kill()
        self._process.wait()

    def _takes_writes(self):
        try:
            socket.create_connection(("127.0.0.1", self.port), 1).close()
            self.files.create_dir(BUCKET)
            with self.files.open_output_stream(f"{BUCKET}/probe") as probe:
                probe.write(bytes(10_000))
        except OSError:
            return False
        return True


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
