"""Writes seeds of perf.data's pipe form into a folder: perf_seeds FOLDER."""

import sys
from pathlib import Path

from tests.support import perf_data as made

RECORDS = b"".join([
    made.comm(5, b"audio"), made.switch(0, 10, 0, 5), made.tick(0, 20, 5), made.ROUND,
    made.lost(1, 25, 3), made.throttle(0, 30, True), made.throttle(0, 40, False),
    made.switch(0, 50, 5, 0, b"audio"), made.ROUND, made.lost_total(1, 3)])

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    made.write(folder / "pipe", RECORDS)
    made.write(folder / "compressed", made.compressed(RECORDS, 100, sized=False))
    made.write(folder / "compressed-sized", made.compressed(RECORDS, 100, sized=True))
