"""A proxy on the loopback interface that delays each request to the S3 server, and counts it."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness import s3


@dataclass
class Traffic:
    requests: int = 0
    bytes_read: int = 0
    # The longest chain of requests of which each was sent after the one before it was answered.
    # A client that is short of CPU makes it longer than its dependencies would.
    round_trips: int = 0


class Proxy:
    """Relays bytes. Clients send one request at a time on a connection, so a new one begins
    whenever a client speaks after the server has."""

    def __init__(self, delay: float) -> None:
        self.storage: dict[str, str] = {}
        self.traffic = Traffic()
        self._delay = delay
        self._upstream = urlsplit(os.environ[s3.ENDPOINT_VARIABLE])

    def count_anew(self) -> Traffic:
        self.traffic = Traffic()
        return self.traffic

    async def relay(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        from_server, server = await asyncio.open_connection(
            self._upstream.hostname, self._upstream.port, limit=1 << 20
        )
        traffic, place, answered = self.traffic, 0, True

        async def requests() -> None:
            nonlocal traffic, place, answered
            while data := await from_client.read(1 << 20):
                if answered:
                    traffic, place, answered = self.traffic, self.traffic.round_trips + 1, False
                    traffic.requests += 1
                    await asyncio.sleep(self._delay)
                server.write(data)
                await server.drain()

        async def answers() -> None:
            nonlocal answered
            while data := await from_server.read(1 << 20):
                answered = True
                traffic.bytes_read += len(data)
                traffic.round_trips = max(traffic.round_trips, place)
                client.write(data)
                await client.drain()

        directions = [asyncio.create_task(requests()), asyncio.create_task(answers())]
        try:
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for direction in directions:
                direction.cancel()
            await asyncio.gather(*directions, return_exceptions=True)
            client.close()
            server.close()


@contextmanager
def delayed(seconds: float) -> Iterator[Proxy]:
    """A running proxy, whose `storage` options lead through it."""
    proxy, loop = Proxy(seconds), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(proxy.relay, "127.0.0.1", backlog=1024))
    endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    proxy.storage = s3.storage_options() | {"aws_endpoint": endpoint}
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield proxy
    finally:
        loop.call_soon_threadsafe(server.close)
