"""Runs a command beside a private S3 server: SeaweedFS, on the loopback interface.

The command finds the server through the variable LANCE_MERGE_S3_ENDPOINT.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

ENDPOINT_VARIABLE = "LANCE_MERGE_S3_ENDPOINT"
BUCKET = "tables"
KEY = "test-access-key"
SECRET = "test-secret-4f1c9a"
REGION = "us-east-1"

_VERSION = "4.18"
_LOOPBACK = "127.0.0.1"
_SERVICES = ("master", "volume", "filer", "s3")


def storage_options() -> dict[str, str]:
    """Everything that a client needs, so that it never looks for credentials elsewhere."""
    return {
        "aws_endpoint": os.environ[ENDPOINT_VARIABLE],
        "aws_access_key_id": KEY,
        "aws_secret_access_key": SECRET,
        "aws_region": REGION,
        "allow_http": "true",
    }


def put(url: str, body: bytes, *headers: str) -> int:
    """Sends a signed PUT and returns its status, or 0 if nothing answered."""
    command = ["curl", "--silent", "--noproxy", "*", "--max-time", "30", "--request", "PUT"]
    command += ["--aws-sigv4", f"aws:amz:{REGION}:s3", "--user", f"{KEY}:{SECRET}"]
    for header in (*headers, "x-amz-content-sha256: UNSIGNED-PAYLOAD"):
        command += ["--header", header]
    command += ["--data-binary", "@-", "--output", os.devnull, "--write-out", "%{http_code}", url]
    return int(subprocess.run(command, input=body, capture_output=True, check=False).stdout)


def _install() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / f"lance-merge/seaweedfs-{_VERSION}"
    weed = prefix / "bin/weed"
    if not weed.exists():
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge", f"seaweedfs={_VERSION}"]
        subprocess.run(command, check=True)
    return weed


def _free_ports() -> dict[str, int]:
    ports = {}
    with ExitStack() as held:
        for service in _SERVICES:
            for flag in (f"{service}.port", f"{service}.port.grpc"):
                ports[flag] = held.enter_context(
                    socket.create_server((_LOOPBACK, 0))
                ).getsockname()[1]
    return ports


@contextmanager
def _server(folder: Path) -> Iterator[str]:
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = _free_ports()
    flags = ports | {
        "dir": folder,
        "ip": _LOOPBACK,
        "ip.bind": _LOOPBACK,
        "master.telemetry": "false",
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [str(_install()), "server", *(f"-{name}={value}" for name, value in flags.items())]
    # A new master waits 15 s before it adds a bucket's second volume, and writes wait with it.
    environment = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    log = folder / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        ) as process,
    ):
        try:
            endpoint = f"http://{_LOOPBACK}:{ports['s3.port']}"
            deadline = time.monotonic() + 60
            for path, body in ((BUCKET, b""), (f"{BUCKET}/ready", b"ready")):
                while put(f"{endpoint}/{path}", body) != 200:
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
                    time.sleep(0.2)
            yield endpoint
        finally:
            process.kill()
            for service in _SERVICES:
                # SeaweedFS has no flag that moves these sockets into its folder.
                port = ports[f"{service}.port.grpc"]
                Path(f"/tmp/seaweedfs-{service}-grpc-{port}.sock").unlink(missing_ok=True)


def _check_conditional_puts(endpoint: str) -> None:
    """Commits are safe only if exactly one of several racing creations of an object succeeds."""
    with ThreadPoolExecutor(8) as pool:
        for attempt in range(10):
            url = f"{endpoint}/{BUCKET}/conditional/{attempt}"
            racers = [pool.submit(put, url, b"x", "If-None-Match: *") for _ in range(8)]
            statuses = [racer.result() for racer in racers]
            # A loser may also get a server error, which clients retry.
            if statuses.count(200) != 1 or put(url, b"y", "If-None-Match: *") != 412:
                sys.exit(f"The server does not honour conditional puts: it answered {statuses}")


def main(command: list[str]) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="lance-merge-s3-") as folder,
        _server(Path(folder)) as endpoint,
    ):
        _check_conditional_puts(endpoint)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
        environment |= {ENDPOINT_VARIABLE: endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    sys.exit(main(sys.argv[1:]))
