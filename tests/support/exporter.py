"""A running `gavial exporter`, and a reader of what it serves."""

import re
import signal
import urllib.error
import urllib.request
from pathlib import Path

from tests.support.programs import GAVIAL, PATIENCE, Background, wait_for

_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url: str, headers: dict[str, str] | None = None) -> tuple[int, bytes]:
    try:
        request = urllib.request.Request(url, None, headers or {})
        with _direct.open(request, None, PATIENCE) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


class Metrics:
    """One scrape."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.series = [(line.partition("{")[0],
                        {name: re.sub(r"\\(.)", r"\1", value)
                         for name, value in _LABEL.findall(line)},
                        float(line.rpartition(" ")[2]))
                       for line in text.splitlines() if not line.startswith("#")]

    def find(self, metric: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [(own, value) for name, own, value in self.series
                if name == f"gavial_{metric}" and labels.items() <= own.items()]

    def total(self, metric: str, **labels: str) -> float:
        return sum(value for _, value in self.find(metric, **labels))


class Exporter(Background):
    """At the end it must stop cleanly, which sanitizers have a say in."""

    def __init__(self, folder: Path, boards: str, host: str = "127.0.0.1") -> None:
        (folder / "boards.conf").write_text(boards)
        super().__init__(GAVIAL, "exporter", "--boards", folder / "boards.conf",
                         "--listen", f"{host}:0")
        self.address = self.wait_for_line(r"at http://(\S+)/\n")[1]
        self.url = f"http://{self.address}"

    def __exit__(self, *failure: object) -> None:
        try:
            if not failure[0]:
                self.finish(signal.SIGTERM)
        finally:
            super().__exit__()

    def scrape(self, board: str = "") -> Metrics:
        status, body = get(f"{self.url}/metrics" + (f"?board={board}" if board else ""))
        assert status == 200, body
        return Metrics(body.decode())

    def await_total(self, least: float, metric: str, **labels: str) -> Metrics:
        def reached() -> Metrics | None:
            metrics = self.scrape()
            return metrics if metrics.total(metric, **labels) >= least else None
        return wait_for(reached, f"{metric} {labels} to reach {least}")
