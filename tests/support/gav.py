"""A second reader of .gav files, which follows docs/format.md and shares no code with gavial."""

import struct
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import xxhash
import zstandard
from google.protobuf import descriptor_pb2, message_factory

from tests.support.programs import TOP

PREAMBLE = b"\x89GAV\r\n\x1a\n\x01\0\0\0"
HEADER = struct.Struct("<2sBBIQI")
MESSAGES = {1: "Summary", 2: "Attrs", 3: "Epoch", 5: "SideBand", 6: "Gap", 7: "Hotplug",
            8: "Ledger", 9: "Clocks", 10: "End", 21: "Names", 128: "Request", 129: "Reply"}
SAMPLES = 4
COLUMNS = ("runs heads time_sizes time_bits tasks shapes new small stacks addresses words raw "
           "user_runs user_bytes").split()
U64 = 2**64


@cache
def message_classes() -> dict[str, Any]:
    described = subprocess.run(
        ["protoc", "--include_imports", "-o/dev/stdout", "control.proto", "names.proto"],
        cwd=TOP / "protocol", capture_output=True, check=True).stdout
    files = descriptor_pb2.FileDescriptorSet.FromString(described).file
    return {name.removeprefix("gv."): made
            for name, made in message_factory.GetMessages(files).items()}


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def signed(value: int) -> int:
    return value >> 1 ^ -(value & 1)


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = self.spare_bits = self.bit_count = 0

    def take(self, size: int) -> bytes:
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def byte(self) -> int:
        return self.take(1)[0]

    def varint(self) -> int:
        byte = self.byte()
        return byte if byte < 0x80 else byte & 0x7f | self.varint() << 7

    def delta(self) -> int:
        return signed(self.varint())

    def bits(self, count: int) -> int:
        while self.bit_count < count:
            self.spare_bits |= self.byte() << self.bit_count
            self.bit_count += 8
        self.spare_bits, taken = divmod(self.spare_bits, 1 << count)
        self.bit_count -= count
        return taken

    @property
    def rest(self) -> bytes:
        return self.data[self.at:]


@dataclass
class Frame:
    type: int
    sequence: int
    payload: bytes
    compressed: bool = False
    offset: int = 0

    def pack(self) -> bytes:
        header = HEADER.pack(b"gF", self.type, self.compressed, len(self.payload), self.sequence,
                             xxhash.xxh32_intdigest(self.payload))
        return header + struct.pack("<I", xxhash.xxh32_intdigest(header)) + self.payload

    def plain(self, stream: Any = None) -> bytes:
        if not self.compressed:
            return self.payload
        cursor = Cursor(self.payload)
        size = cursor.varint()
        stream = stream or zstandard.ZstdDecompressor().decompressobj()
        plain: bytes = stream.decompress(cursor.rest)
        assert len(plain) == size
        return plain

    def message(self) -> Any:
        return message_classes()[MESSAGES[self.type]].FromString(self.plain())


def frames(data: bytes) -> Iterator[Frame]:
    """The whole frames of a stream."""
    assert data.startswith(PREAMBLE)
    at = len(PREAMBLE)
    while at + 24 <= len(data):
        _, kind, flags, length, sequence, _ = HEADER.unpack_from(data, at)
        if at + 24 + length > len(data):
            return
        frame = Frame(kind, sequence, data[at + 24:at + 24 + length], bool(flags & 1), at)
        assert frame.pack() == data[at:at + 24 + length]
        yield frame
        at += 24 + length


@dataclass
class Task:
    key: bytes = bytes(24)
    usual: list[int] = field(default_factory=lambda: [0, 0])
    shape: list[int] = field(default_factory=lambda: [0, 0])
    pid: int = 0
    tid: int = 0
    stay: int = 0
    expected: int = 0


@dataclass
class Lane:
    time: int = 0
    beat: int = 0
    ip: list[int] = field(default_factory=lambda: [0, 0])
    running: int = 0
    recent: int = 0


def slot_fields(slot: Any) -> list[tuple[int, int, int]]:
    """For each field of a task's key: where it is in the record, where in the key, and its size."""
    return [(slot.comm, 0, 16), (slot.tid, 16, 4), (slot.priority, 20, 4)]


class Codec:
    def __init__(self, attrs: Any) -> None:
        self.types = attrs.events
        self.resolution: int = max(attrs.resolution, 1)
        self.column: dict[str, Cursor] = {}
        self.reset()

    def reset(self) -> None:
        self.lanes: dict[int, Lane] = defaultdict(Lane)
        self.periods: dict[int, int] = defaultdict(int)
        self.histories: dict[object, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self.tasks = [Task()]
        self.shapes = [bytes(60)]
        self.nodes = [(0, 0)]

    def take_task(self) -> int:
        number = self.column["tasks"].varint()
        if number == len(self.tasks):
            key = self.column["new"].take(24)
            tid = int.from_bytes(key[16:20], "little")
            self.tasks.append(Task(key, pid=tid, tid=tid))
        return number

    def take_shape(self, words: int) -> int:
        number = self.column["shapes"].varint()
        if number == len(self.shapes):
            self.shapes.append(self.column["new"].take(4 * words))
        return number

    def interned(self, layout: Any, lane: Lane, head: int) -> bytes:
        s = int(layout.HasField("outgoing"))
        slots = [layout.subject] + [layout.outgoing] * s
        mask = bytearray(layout.mask)
        for at, _, size in [(layout.running, 0, 4)] + sum(map(slot_fields, slots), []):
            mask[at:at + size] = bytes(size)
        words = [at for at in range(0, len(mask), 4) if any(mask[at:at + 4])]

        running = self.take_task() if head & 2 and s else lane.running
        running_id = self.tasks[running].key[16:20]
        if head & 2 and not s:
            running_id = self.column["small"].varint().to_bytes(4, "little")
        way = head >> 3 & 3
        subject = self.take_task() if way == 2 else \
            lane.recent if way == 1 else self.tasks[running].usual[s]
        owner = running if s else subject
        shape = self.take_shape(len(words)) if head & 4 else self.tasks[owner].shape[s]
        self.tasks[running].usual[s] = subject
        self.tasks[owner].shape[s] = shape
        lane.recent = owner
        if s:
            lane.running = subject

        raw = bytearray(len(mask))
        for index, at in enumerate(words):
            raw[at:at + 4] = self.shapes[shape][4 * index:4 * index + 4]
        raw[layout.running:layout.running + 4] = running_id
        for slot, task in zip(slots, [subject, running]):
            for at, start, size in slot_fields(slot):
                raw[at:at + size] = self.tasks[task].key[start:start + size]
        return bytes(raw)

    def plain(self, history: dict[int, int]) -> bytes:
        column = self.column["raw"]
        size = column.varint()
        count, flags = (size + 3) // 4, 0
        for index in range(count):
            if index % 8 == 0:
                flags = column.byte()
            if flags >> index % 8 & 1:
                history[index] = (history[index] + column.delta()) % 2**32
        return b"".join(history[index].to_bytes(4, "little") for index in range(count))[:size]

    def words(self, history: dict[int, int]) -> list[int]:
        count = self.column["words"].varint()
        for index in range(count):
            history[index] = (history[index] + self.column["words"].delta()) % U64
        return [history[index] for index in range(count)]

    def user_stack(self, history: dict[int, int], address: int) -> bytes:
        runs, data = self.column["user_runs"], self.column["user_bytes"]
        size = self.column["small"].varint()
        length = max(8192, 1 << (size - 1).bit_length()) // 4
        places = [(address // 4 + index) % length for index in range(size // 4)]
        at = 0
        while at < len(places) and (at := at + runs.varint()) < len(places):
            for _ in range(runs.varint() + 1):
                history[places[at]] = int.from_bytes(data.take(4), "little")
                at += 1
        return struct.pack(f"<{len(places)}I", *map(history.__getitem__, places)) \
            + data.take(size % 4)

    def stack(self) -> list[int]:
        node = self.column["stacks"].varint()
        for _ in range(self.column["stacks"].varint()):
            address = (self.nodes[node][0] + self.column["addresses"].delta()) % U64
            self.nodes.append((address, node))
            node = len(self.nodes) - 1
        chain = []
        while node:
            address, node = self.nodes[node]
            chain.append(address)
        return chain

    def ip(self, lane: Lane, stack: list[int]) -> int:
        k = self.column["small"].varint()
        if k == 2:
            return next((entry for entry in stack if entry < U64 - 4095), 0)
        if k == 3:
            return self.nodes[self.column["stacks"].varint()][0]
        lane.ip[k] = (lane.ip[k] + self.column["addresses"].delta()) % U64
        self.nodes.append((lane.ip[k], 0))
        return lane.ip[k]

    def ticks(self, lane: Lane, kind: Any) -> int:
        size = self.column["time_sizes"].byte()
        count = max(size // 4 - 1, 0)
        distance = ((size - 4 * count) << count | self.column["time_bits"].bits(count)) % U64
        task, switch = self.tasks[lane.running], kind.layout.HasField("outgoing")
        period = kind.period // self.resolution \
            if kind.kind == kind.TIMER and kind.period < 2**31 and not switch else 0
        base, since = lane.time + switch * task.expected, (lane.time - lane.beat) % U64
        if period and since < 2**32:
            base += period - since % period
        elif period and lane.time <= lane.beat:
            base = lane.beat + period
        time: int = (base + (distance if base % U64 == lane.time else signed(distance))) % U64
        if switch:
            stay = (time - lane.time) % 2**32
            task.expected = stay if (stay - task.stay + stay // 8) % 2**32 < stay // 8 * 2 else 0
            task.stay = stay
        lane.time, lane.beat = (lane.time, time) if period else (time, lane.beat)
        return time

    def sample(self, number: int, head: int) -> dict[str, Any]:
        lane, small = self.lanes[number], self.column["small"]
        event = small.varint() if head >> 5 == 7 else head >> 5
        time = self.ticks(lane, self.types[event]) * (self.resolution if number else 1) % U64
        sample: dict[str, Any] = {"cpu": number - 1 if number else None, "time": time,
                                  "event": self.types[event].name}
        parts = self.types[event].parts
        if parts & 1:
            task = self.tasks[lane.running]
            if head & 1:
                task.tid = (task.tid + small.delta()) % 2**32
                task.pid = (task.tid + small.delta()) % 2**32
            sample.update(pid=task.pid, tid=task.tid)
        if parts & 2:
            sample["misc"] = small.varint()
        if parts & 4:
            sample["stack"] = self.stack()
        if parts & 8:
            sample["ip"] = self.ip(lane, sample.get("stack", []))
        if parts & 16:
            self.periods[event] = (self.periods[event] + self.column["words"].delta()) % U64
            sample["period"] = self.periods[event]
        thread = self.tasks[lane.running].tid % 256
        for bit, part, owner in (32, "values", number), (64, "registers", thread):
            if parts & bit:
                sample[part] = self.words(self.histories[owner, event, part])
        if parts & 128:
            registers = dict(enumerate(sample.get("registers", [])))
            sample["user_stack"] = self.user_stack(
                self.histories[thread], registers.get(self.types[event].stack_pointer, 0))
        if parts & 256:
            sample["raw"] = self.plain(self.histories[number, event, "raw"]) \
                if head >> 3 & 3 == 3 else self.interned(self.types[event].layout, lane, head)
        return sample

    def samples(self, plain: bytes) -> Iterator[dict[str, Any]]:
        cursor = Cursor(plain)
        cursor.varint()
        present = cursor.varint()
        sizes = [cursor.varint() if present >> n & 1 else 0 for n in range(64)]
        self.column = {name: Cursor(cursor.take(size)) for name, size in zip(COLUMNS, sizes)}
        runs = self.column["runs"]
        while runs.at < len(runs.data):
            lane = runs.varint()
            for head in self.column["heads"].take(runs.varint()):
                if head == 0xff:
                    self.reset()
                else:
                    yield self.sample(lane, head)
        assert not any(column.rest for column in self.column.values())


def samples(data: bytes) -> Iterator[dict[str, Any]]:
    """Every sample of an undamaged capture, in the order of its frames."""
    for frame in frames(data):
        if MESSAGES.get(frame.type) == "Attrs":
            codec = Codec(frame.message())
        elif MESSAGES.get(frame.type) == "Epoch":
            codec.reset()
            stream = zstandard.ZstdDecompressor().decompressobj()
        elif frame.type == SAMPLES:
            yield from codec.samples(frame.plain(stream))


def messages(data: bytes, name: str) -> list[Any]:
    return [frame.message() for frame in frames(data) if MESSAGES.get(frame.type) == name]


def edited(data: bytes, name: str, edit: Callable[[Any], None]) -> bytes:
    """A capture in which `edit` has changed each message of one type."""
    pieces = [PREAMBLE]
    for frame in frames(data):
        if MESSAGES.get(frame.type) == name:
            message = frame.message()
            edit(message)
            frame = Frame(frame.type, frame.sequence, message.SerializeToString())
        pieces.append(frame.pack())
    return b"".join(pieces)


def with_names(data: bytes, size: int) -> bytes:
    """A capture that begins with `size` bytes of a JIT's names, which compress to very little."""
    piece = 2**23
    plain = message_classes()["Names"](
        jit_lines=[{"pid": 1, "text": b"x" * piece}]).SerializeToString()
    kind = next(number for number, name in MESSAGES.items() if name == "Names")
    names = Frame(kind, 0, varint(len(plain)) + zstandard.compress(plain), True)
    summary, attrs, *rest = frames(data)
    return PREAMBLE + b"".join(
        frame.pack() for frame in [summary, attrs, *[names] * (size // piece), *rest])
