"""ftrace's traces: the committed ones, what trace-cmd reads in one, and made ones of version 6."""

import gzip
import re
import struct
from pathlib import Path

from tests.support.programs import TOP, run

TRACES = TOP / "tests/fixtures/traces"
PAGE = 4096
MARKERS = {"print": "marker", "bprint": "marker", "bputs": "marker"}

Event = tuple[int, int, int, str]  # time, CPU, thread and short name


def text(name: str) -> str:
    return gzip.decompress((TRACES / f"{name}.txt.gz").read_bytes()).decode()


def report(path: Path, *options: str) -> str:
    return run("trace-cmd", "report", *options, "-i", path).stdout


def reported(path: Path) -> list[Event]:
    # Raw output keeps a call and its return on two lines.
    lines = re.findall(r"-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+):", report(path, "-t", "-R"))
    return sorted((int(seconds + fraction), int(cpu), int(tid), MARKERS.get(name, name))
                  for tid, cpu, seconds, fraction, name in lines)


def convert(path: Path, output: Path, version: int, compression: str = "none") -> Path:
    run("trace-cmd", "convert", "-i", path, "-o", output, "--file-version", version,
        "--compression", compression)
    return output


def with_buffers(description: bytes, buffers: list[bytes]) -> bytes:
    """`description` is a file of version 6, up to its table of CPUs."""
    offset = first = -(-(len(description) + 16 * len(buffers) + 256) // PAGE) * PAGE
    for buffer in buffers:
        description += struct.pack("<QQ", offset, len(buffer))
        offset += len(buffer)
    clock = b"[local]"
    description += struct.pack("<Q", len(clock)) + clock
    return description.ljust(first, b"\0") + b"".join(buffers)


def absolute_times(page: bytes) -> list[int]:
    """Where a page of a 64-bit kernel has events that state the whole time."""
    places, at, end = [], 16, 16 + struct.unpack_from("<H", page, 8)[0]
    while at < end:
        head, length = struct.unpack_from("<II", page, at)
        kind = head % 32
        places += [at] * (kind == 31)
        at += 8 if kind >= 30 else 4 + (length if kind in (0, 29) else 4 * kind)
    return places


def repeat(path: Path, times: int, cpus: int) -> None:
    """Makes a file of version 6, of under 4 s, longer by repeating its pages at later times."""
    def later(page: bytes, places: list[int], shift: int) -> bytes:
        moved = bytearray(page)
        for at, bits in (0, 0), *((place, 5) for place in places):
            word, = struct.unpack_from("<Q", page, at)
            struct.pack_into("<Q", moved, at, word + (shift << bits))
        return bytes(moved)

    data = path.read_bytes()
    table = data.index(b"flyrecord\0") + 10
    buffers = []
    for offset, size in struct.iter_unpack("<QQ", data[table:table + 16 * cpus]):
        pages = [data[at:at + PAGE] for at in range(offset, offset + size, PAGE)]
        known = [(page, absolute_times(page)) for page in pages]
        buffers.append(b"".join(later(page, places, turn * 4 * 10**9)
                                for turn in range(times) for page, places in known))
    path.write_bytes(with_buffers(data[:table], buffers))


def printk_trace(word: int, formats: dict[int, str], packed: list[tuple[int, bytes]]) -> bytes:
    """The trace_printk events of a kernel with words of that size: each a format and arguments."""
    def sized(content: str, layout: str = "<Q") -> bytes:
        return struct.pack(layout, len(content)) + content.encode()

    def fields(*rows: tuple[str, int, int]) -> str:
        return "".join(f"\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
                       for name, offset, size in rows)

    layout = fields(("u64 timestamp", 0, 8), ("local_t commit", 8, word), ("int overwrite", 8, 1),
                    ("char data", 8 + word, PAGE - 8 - word))
    bprint = ("name: bprint\nID: 6\nformat:\n" +
              fields(("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1),
                     ("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4)) +
              "\n" + fields(("unsigned long ip", 8, word), ("const char * fmt", 8 + word, word),
                            ("u32 buf", 8 + 2 * word, 0)) +
              '\nprint fmt: "%pf: %s", (void *)REC->ip, REC->fmt\n')
    events = b""
    for address, arguments in packed:
        raw = struct.pack("<HHi", 6, 0, 7) + (0x1000).to_bytes(word, "little") + \
            address.to_bytes(word, "little") + arguments + bytes(-len(arguments) % 4)
        events += struct.pack("<II", 1000 << 5, len(raw) + 4) + raw
    description = (
        b"\x17\x08Dtracing6\0" + struct.pack("<BBI", 0, word, PAGE) + b"header_page\0" +
        sized(layout) + b"header_event\0" + sized("") + struct.pack("<I", 1) + sized(bprint) +
        bytes(4) + sized("1000 T probe\n2000 t helper\n3000 t last\n", "<I") +
        sized("".join(f'{key:#x} : "{value}"\n' for key, value in formats.items()), "<I") +
        sized("7 app\n") + struct.pack("<I", 1) + b"flyrecord\0")
    page = struct.pack("<Q", 10**9) + len(events).to_bytes(word, "little") + events
    return with_buffers(description, [page.ljust(PAGE, b"\0")])
