"""A `gavial ui`, and requests to it as its page makes them."""

import base64
import http.client
import json
import os
import signal
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tests.support.programs import BUILD, GAVIAL, PATIENCE, TOP, Background

# Makes captures of any size; see busy_capture.c.
BUSY_CAPTURE = BUILD / "tests/ui/busy-capture"


class Server(Background):
    """It has a home of its own. At the end it must stop cleanly, which sanitizers have a say in."""

    def __init__(self, *arguments: object, browser: Path | None = None,
                 environment: dict[str, str] | None = None, **more: Any) -> None:
        self._home = tempfile.TemporaryDirectory()
        self.home = Path(self._home.name)
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.home), "DEBUGINFOD_URLS": "",
                       "XDG_STATE_HOME": str(self.home), "XDG_CONFIG_HOME": str(self.home),
                       "BROWSER": str(browser or ""), **(environment or {})}
        super().__init__(GAVIAL, "ui", *([] if browser else ["--no-browser"]), *arguments,
                         env=environment, **more)
        found = self.wait_for_line(r"^http://127.0.0.1:(\d+)/(\w+)/$")
        self.url, self.port, self.token = found[0], int(found[1]), found[2]

    def __exit__(self, *failure: object) -> None:
        try:
            if not failure[0] and self.process.returncode is None:
                self.finish(signal.SIGINT)
        finally:
            super().__exit__()
            self._home.cleanup()

    def send(self, path: str, body: str | None = None, **headers: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get(self, path: str) -> bytes:
        status, body = self.send(f"/{self.token}/{path}")
        assert status == 200, body
        return body

    def call(self, name: str, /, fails: bool = False, **request: object) -> Any:
        status, body = self.send(f"/{self.token}/{name}", json.dumps(request))
        assert (status != 200) == fails, body
        return json.loads(body)

    def until(self, *phases: str) -> Any:
        """The state, once it is in one of these phases."""
        state = self.call("state")
        while state["phase"] not in phases:
            assert state["phase"] not in ("failed", "ended"), state
            state = self.call("state", seen=state["version"])
        return state

    def ask(self, command: str, *options: object, **more: object) -> tuple[int, bytes]:
        """Runs a view. `options` are as on the command line, but that each has a value."""
        pairs = [[str(name).removeprefix("--"), str(value)]
                 for name, value in zip(options[::2], options[1::2], strict=True)]
        request = json.dumps({"command": command, "options": pairs, **more})
        while (answer := self.send(f"/{self.token}/view", request))[0] == 202:
            pass
        return answer

    def view(self, command: str, *options: object, fails: bool = False, **more: object) -> Any:
        status, body = self.ask(command, *options, **more)
        assert (status != 200) == fails, body
        documents = [json.loads(line) for line in body.splitlines()]
        return documents if command == "dump" and not fails else documents[0]

    def paint(self, start: int, end: int, width: int, tracks: list[str], sharp: bool = True) -> Any:
        request: dict[str, Any] = {"from": start, "to": end, "width": width, "tracks": tracks}
        while (answer := self.call("tracks", **request))["rough"] and sharp:
            pass
        return answer


def between(start: int, end: int) -> tuple[str, ...]:
    return "--from", f"+{start}ns", "--to", f"+{end}ns"


def make_capture(path: Path, maker: str, *arguments: object) -> Path:
    """`maker` is a program of this folder."""
    with path.open("wb") as out:
        subprocess.run([BUILD / "tests/ui" / maker, *map(str, arguments)], stdout=out, check=True)
    return path


def unpack(layout: str, packed: str) -> list[tuple[Any, ...]]:
    return list(struct.iter_unpack(layout, base64.b64decode(packed + "=" * (-len(packed) % 4))))


def fill_cache(server: Server, count: int) -> tuple[Path, list[str]]:
    """Plants recent captures. Returns their folder, and their names from the newest on."""
    folder = server.home / "gavial/captures"
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"board-202001{28 - age:02}-120000.gav" for age in range(count)]
    for age, name in enumerate(names):
        (folder / name).write_bytes((TOP / "tests/fixtures/format-1.gav").read_bytes())
        os.utime(folder / name, (0, 1_580_212_800 - age * 86_400))
    return folder, names
