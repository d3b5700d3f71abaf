"""Makes a perf.data in its pipe form, with whatever faults a test needs."""

import struct
from pathlib import Path

import zstandard

START = 10**9
SWITCH_ID, TIMER_ID = 100, 200  # plus the CPU
FIELDS = 1 << 16 | 0b1000_0111  # IDENTIFIER; CPU, TIME, TID and IP
RAW = 1 << 10
FORMAT = "name: sched_switch\nID: 7\nformat:\n" + "".join(
    f"\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:0;\n" + "\n" * (offset in (4, 60))
    for name, offset, size in [
        ("unsigned short common_type", 0, 2), ("int common_pid", 4, 4),
        ("char prev_comm[16]", 8, 16), ("pid_t prev_pid", 24, 4), ("int prev_prio", 28, 4),
        ("long prev_state", 32, 8), ("char next_comm[16]", 40, 16), ("pid_t next_pid", 56, 4),
        ("int next_prio", 60, 4)]) + 'print fmt: "%d ==> %d", REC->prev_pid, REC->next_pid\n'


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def padded(text: bytes) -> bytes:
    return text + bytes(8 - len(text) % 8)


def attr(kind: int, config: int, period: int, fields: int, ids: list[int]) -> bytes:
    sample_id_all = 1 << 18
    body = struct.pack("<IIQQQQQ", kind, 128, config, period, fields, 0, sample_id_all)
    return record(64, body.ljust(128, b"\0") + struct.pack(f"<{len(ids)}Q", *ids))


def opening(cpus: int = 2) -> bytes:
    """A recording of sched_switch and cpu-clock on every CPU."""
    tracing = padded(
        b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096) + b"header_page\0" + bytes(8) +
        b"header_event\0" + bytes(12) + struct.pack("<I", 1) + b"sched\0" +
        struct.pack("<IQ", 1, len(FORMAT)) + FORMAT.encode() + bytes(16))
    index = [struct.pack("<QQQq", first + cpu, cpu, cpu, -1)
             for first in (SWITCH_ID, TIMER_ID) for cpu in range(cpus)]
    return (b"PERFILE2" + struct.pack("<Q", 16) +
            attr(2, 7, 1, FIELDS | RAW, [SWITCH_ID + cpu for cpu in range(cpus)]) +
            attr(1, 0, 10**6, FIELDS, [TIMER_ID + cpu for cpu in range(cpus)]) +
            record(80, struct.pack("<QII", 7, cpus, cpus)) +
            record(66, struct.pack("<Q", len(tracing))) + tracing +
            record(69, struct.pack("<Q", len(index)) + b"".join(index)))


def trailer(cpu: int, time: int | None, first_id: int = SWITCH_ID) -> bytes:
    """Times count from START; None is for what perf made up from /proc."""
    return struct.pack("<iiQQQ", 0, 0, 0 if time is None else START + time, cpu, first_id + cpu)


def comm(tid: int, name: bytes, time: int | None = None) -> bytes:
    return record(3, struct.pack("<ii", tid, tid) + padded(name) + trailer(0, time))


def switch(cpu: int, time: int, prev: int, following: int, name: bytes = b"") -> bytes:
    raw = struct.pack("<HHi16siiq16sii4x", 7, 0, prev, name, prev, 120, 1, b"", following, 120)
    return record(9, struct.pack("<QQiiQQI", SWITCH_ID + cpu, 0, prev, prev, START + time, cpu,
                                 len(raw)) + raw, misc=1)


def tick(cpu: int, time: int, tid: int) -> bytes:
    return record(9, struct.pack("<QQiiQQ", TIMER_ID + cpu, 0x1000, tid, tid, START + time, cpu),
                  misc=2)


def lost(cpu: int, time: int, count: int) -> bytes:
    return record(2, struct.pack("<QQ", SWITCH_ID + cpu, count) + trailer(cpu, time))


def lost_total(cpu: int, count: int) -> bytes:
    return record(13, struct.pack("<Q", count) + trailer(cpu, None))


def throttle(cpu: int, time: int, begins: bool) -> bytes:
    return record(5 if begins else 6, struct.pack("<QQQ", START + time, TIMER_ID + cpu, 0) +
                  trailer(cpu, time, TIMER_ID))


def compressed(records: bytes, step: int, sized: bool) -> bytes:
    """One zstd stream in pieces that ignore the records. Newer perf states each piece's size."""
    stream = zstandard.ZstdCompressor().compressobj()
    pieces = [stream.compress(records[at:at + step]) +
              stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
              for at in range(0, len(records), step)]
    return b"".join(record(83, struct.pack("<Q", len(piece)) + padded(piece)) if sized
                    else record(81, piece) for piece in pieces)


def write(path: Path, *records: bytes) -> Path:
    path.write_bytes(opening() + b"".join(records))
    return path
