"""Runs a command beside a private Azure Blob server: Azurite, on the loopback interface.

The command finds the server through the variable LANCE_MERGE_AZURE_ENDPOINT.
"""

import base64
import hmac
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

ENDPOINT_VARIABLE = "LANCE_MERGE_AZURE_ENDPOINT"
ACCOUNT = "tests"
CONTAINER = "tables"
KEY = base64.b64encode(b"the key of the tests' account").decode()

_VERSION = "3.35.0"
_LOOPBACK = "127.0.0.1"


def endpoint_options() -> dict[str, str]:
    """Options that lead to the server. A client also needs a key or a token."""
    return {
        "azure_storage_endpoint": os.environ[ENDPOINT_VARIABLE],
        "azure_storage_account_name": ACCOUNT,
        "allow_http": "true",
    }


def storage_options() -> dict[str, str]:
    """Everything that a client needs, so that it never looks for credentials elsewhere."""
    return endpoint_options() | {"azure_storage_account_key": KEY}


def _signed(expiry: int, fields: Mapping[str, str], lines: str) -> str:
    """A shared access signature. The empty ones of the signed `lines` are limits left open."""
    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry))
    fields = {**fields, "sp": "racwdl", "se": until, "sv": "2019-12-12"}
    signature = hmac.digest(base64.b64decode(KEY), lines.format_map(fields).encode(), "sha256")
    return urlencode({**fields, "sig": base64.b64encode(signature).decode()})


def sas_token(expiry: int) -> str:
    """A signature for the container, good until a time in seconds since the epoch."""
    lines = ["{sp}", "", "{se}", f"/blob/{ACCOUNT}/{CONTAINER}", "", "", "", "{sv}", "{sr}"]
    return _signed(expiry, {"sr": "c"}, "\n".join(lines + [""] * 6))


def _account_token() -> str:
    """It can create a container, but Azurite takes no batch of deletes with it."""
    lines = [ACCOUNT, "{sp}", "{ss}", "{srt}", "", "{se}", "", "", "{sv}", ""]
    return _signed(int(time.time()) + 3600, {"ss": "b", "srt": "sco"}, "\n".join(lines))


def _put(endpoint: str, path: str, query: str, body: bytes, headers: Mapping[str, str]) -> int:
    """Returns the status, or 0 if nothing answered."""
    url = urlsplit(endpoint)
    target = f"{url.path}/{quote(path)}?{query}{_account_token()}"
    try:
        with closing(HTTPConnection(url.netloc, timeout=30)) as connection:
            connection.request("PUT", target, body, headers)
            return connection.getresponse().status
    except ConnectionError:
        return 0


def upload(path: str, body: bytes) -> None:
    """Stores a blob. The path starts with the container."""
    status = _put(os.environ[ENDPOINT_VARIABLE], path, "", body, {"x-ms-blob-type": "BlockBlob"})
    assert status == 201, status


def _install() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / f"lance-merge/azurite-{_VERSION}"
    program = prefix / "node_modules/.bin/azurite-blob"
    if not program.exists():
        command = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run([*command, "--prefix", str(prefix), f"azurite@{_VERSION}"], check=True)
    return program


@contextmanager
def _server(folder: Path) -> Iterator[str]:
    command = [str(_install()), "--silent", "--inMemoryPersistence"]
    with socket.create_server((_LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    command += ["--blobHost", _LOOPBACK, "--blobPort", str(port)]
    command += ["--disableTelemetry", "--skipApiVersionCheck"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    log = folder / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        ) as process,
    ):
        try:
            endpoint = f"http://{_LOOPBACK}:{port}/{ACCOUNT}"
            deadline = time.monotonic() + 60
            while (status := _put(endpoint, CONTAINER, "restype=container&", b"", {})) != 201:
                if status or process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"Azurite did not start ({status}):\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            yield endpoint
        finally:
            process.kill()


def main(command: list[str]) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="lance-merge-azure-") as folder,
        _server(Path(folder)) as endpoint,
    ):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("AZURE_")}
        environment[ENDPOINT_VARIABLE] = endpoint
        return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    sys.exit(main(sys.argv[1:]))
