"""Runs a command beside a private PostgreSQL server, on the loopback interface.

The command finds the server's JDBC URL in the variable LANCE_MERGE_POSTGRES_URL.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

URL_VARIABLE = "LANCE_MERGE_POSTGRES_URL"

_VERSION = "18.6"
_LOOPBACK = "127.0.0.1"
_ROLE = "tests"
# PostgreSQL refuses to run as root.
_OWNER = "nobody" if os.geteuid() == 0 else None


def _install() -> Path:
    own_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    # Another user cannot read root's home.
    prefix = Path("/var/cache" if _OWNER else own_cache) / f"lance-merge/postgresql-{_VERSION}"
    if not (prefix / "bin/postgres").exists():
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge", f"postgresql={_VERSION}"]
        subprocess.run(command, check=True, umask=0o022)
    return prefix / "bin"


@contextmanager
def _server(folder: Path) -> Iterator[str]:
    programs, password = _install(), secrets.token_hex(12)
    (folder / "password").write_text(password)
    if _OWNER:
        for path in (folder, folder / "password"):
            shutil.chown(path, _OWNER)

    def run(program: str, *arguments: str) -> None:
        command = [str(programs / program), "--pgdata=data", *arguments]
        subprocess.run(command, cwd=folder, user=_OWNER, stdout=subprocess.DEVNULL, check=True)

    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    login = (f"--username={_ROLE}", "--pwfile=password", "--auth=scram-sha-256")
    run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
    settings = f"-h {_LOOPBACK} -p {port} -k '' -c fsync=off -c wal_level=logical"
    try:
        run("pg_ctl", "--log=server.log", f"--options={settings}", "start")
    except subprocess.CalledProcessError:
        sys.exit(f"PostgreSQL did not start:\n{(folder / 'server.log').read_text()[-3000:]}")
    try:
        yield f"jdbc:postgresql://{_LOOPBACK}:{port}/postgres?user={_ROLE}&password={password}"
    finally:
        run("pg_ctl", "--mode=immediate", "stop")


def main(command: list[str]) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="lance-merge-postgres-") as folder,
        _server(Path(folder)) as url,
    ):
        return subprocess.run(command, env=os.environ | {URL_VARIABLE: url}, check=False).returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    sys.exit(main(sys.argv[1:]))
