"""Stands in for boards: plays a capture to each client on loopback, at its own pace."""

import asyncio
import threading
import time
from contextlib import suppress

import zstandard

from tests.support import gav

REQUEST, REPLY, HEARTBEAT = 128, 129, 130
HEADER_SIZE = gav.HEADER.size + 4


def rounds_of(capture: bytes) -> list[tuple[int, bytes]]:
    """Each round's time, with the frames that lead up to it. The end frame is left out."""
    rounds, waiting = [], b""
    for frame in gav.frames(capture):
        waiting += frame.pack()
        if gav.MESSAGES.get(frame.type) == "Epoch":
            stream = zstandard.ZstdDecompressor().decompressobj()
        elif frame.type == gav.SAMPLES and (when := gav.Cursor(frame.plain(stream)).varint()):
            rounds.append((when, waiting))
            waiting = b""
    return rounds


def empty_round(capture: bytes) -> bytes:
    """Frames that follow the last round, and so let a reader release its samples."""
    last = [frame for frame in gav.frames(capture) if frame.type == gav.SAMPLES][-1].sequence
    when = rounds_of(capture)[-1][0]
    epoch = gav.message_classes()["Epoch"](time=when).SerializeToString()
    plain = gav.varint(when) + gav.varint(0)
    samples = gav.varint(len(plain)) + zstandard.compress(plain)
    return gav.Frame(3, last + 1, epoch).pack() + gav.Frame(gav.SAMPLES, last + 2, samples,
                                                            True).pack()


class Replay:
    """After its capture a board sends only heartbeats."""

    def __init__(self, capture: bytes, boards: int = 1) -> None:
        self._rounds = rounds_of(capture)
        self._rounds.append((self._rounds[-1][0], empty_round(capture)))
        self._loop = asyncio.new_event_loop()
        self._servers = [self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0)) for _ in range(boards)]
        self.targets = [f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
                        for server in self._servers]
        self.target = self.targets[0]
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def __enter__(self) -> "Replay":
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self) -> None:
        for server in self._servers:
            server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _serve(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            header = (await source.readexactly(len(gav.PREAMBLE) + HEADER_SIZE))[-HEADER_SIZE:]
            payload = await source.readexactly(gav.HEADER.unpack_from(header)[3])
            starts = gav.Frame(REQUEST, 0, payload).message().HasField("start")
            reply = gav.message_classes()["Reply"](
                **({"capture_id": 1, "lease": {"grace_ns": 10**9}} if starts else {"snapshot": {}}))
            sink.write(gav.PREAMBLE + gav.Frame(REPLY, 0, reply.SerializeToString()).pack())
            if starts:
                await self._play(sink)
        sink.close()

    async def _play(self, sink: asyncio.StreamWriter) -> None:
        offset = time.monotonic_ns() - self._rounds[0][0]
        for when, frames in self._rounds:
            await asyncio.sleep((when + offset - time.monotonic_ns()) / 1e9)
            sink.write(frames)
            await sink.drain()
        while True:
            await asyncio.sleep(1)
            sink.write(gav.Frame(HEARTBEAT, 0, b"").pack())
            await sink.drain()
