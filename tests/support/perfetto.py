"""Reads a Perfetto trace by the rules of Perfetto's trace processor, and refuses what it would."""

import os
import subprocess
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from tests.support.programs import TOP

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


@cache
def trace_class() -> Any:
    """$GAVIAL_PERFETTO_PROTO may name Perfetto's own perfetto_trace.proto, to check ours by."""
    proto = Path(os.environ.get("GAVIAL_PERFETTO_PROTO", TOP / "tools/export/perfetto.proto"))
    described = subprocess.run(["protoc", "-o/dev/stdout", proto.name], cwd=proto.parent,
                               capture_output=True, check=True).stdout
    files = descriptor_pb2.FileDescriptorSet.FromString(described).file
    return message_factory.GetMessages(files)[f"{files[0].package}.Trace"]


class Trace:
    def __init__(self, path: Path) -> None:
        trace = trace_class().FromString(path.read_bytes())
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == path.stat().st_size, "it has fields that the schema lacks"
        self.threads: dict[int, tuple[int, str]] = {}  # process and name, by thread id
        self.ftrace: list[tuple[int, Any]] = []  # with the CPU
        self.samples: list[tuple[int, list[str]]] = []  # thread id, and stack from the outside
        self.clocks: list[dict[int, int]] = []  # readings of one moment, by clock id
        self._tracks: dict[int, Any] = {}
        self._interned: dict[int, dict[tuple[str, int], Any]] = {}
        self._track_events: list[tuple[int, Any]] = []
        for packet in trace.packet:
            self._take(packet)
        self.ftrace.sort(key=lambda item: int(item[1].timestamp))

        # Each begins with the name of its track, after those of the track's parents.
        self.slices: list[tuple[str, str, int, int]] = []
        self.values: list[tuple[str, int, float]] = []
        begun: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for time, event in sorted(self._track_events, key=lambda item: item[0]):
            track = self._name(event.track_uuid)
            assert self._tracks[event.track_uuid].HasField("counter") == (event.type == COUNTER)
            if event.type == COUNTER:
                self.values.append((track, time, event.double_counter_value))
            if event.type in (BEGIN, INSTANT):
                begun[event.track_uuid].append((event.name, time))
            if event.type in (END, INSTANT):
                self.slices.append((track, *begun[event.track_uuid].pop(), time))
        assert not any(begun.values())

    def _name(self, uuid: int) -> str:
        track = self._tracks[uuid]
        own = track.name or str(track.thread.tid or track.process.pid)
        return f"{self._name(track.parent_uuid)}/{own}" if track.parent_uuid else own

    def _take(self, packet: Any) -> None:
        assert packet.trusted_packet_sequence_id
        if packet.sequence_flags & 1:
            self._interned[packet.trusted_packet_sequence_id] = {}
        interned = self._interned[packet.trusted_packet_sequence_id]
        for field, items in packet.interned_data.ListFields():
            for item in items:
                assert item.iid and (field.name, item.iid) not in interned
                interned[field.name, item.iid] = item
        for thread in packet.process_tree.threads:
            self.threads[thread.tid] = thread.tgid, thread.name
        if packet.HasField("clock_snapshot"):
            self.clocks.append({clock.clock_id: clock.timestamp
                                for clock in packet.clock_snapshot.clocks})
        if packet.HasField("ftrace_events"):
            assert packet.ftrace_events.HasField("cpu")
            self.ftrace += [(packet.ftrace_events.cpu, item) for item in packet.ftrace_events.event]
        if packet.HasField("track_descriptor"):
            self._tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            assert packet.track_event.track_uuid in self._tracks
            self._track_events.append((packet.timestamp, packet.track_event))
        if packet.HasField("perf_sample"):
            frames = [interned["frames", number] for number
                      in interned["callstacks", packet.perf_sample.callstack_iid].frame_ids]
            for mapping in (interned["mappings", frame.mapping_id] for frame in frames):
                assert ("build_ids", mapping.build_id) in interned
                assert ("mapping_paths", mapping.path_string_ids[0]) in interned
            self.samples.append((packet.perf_sample.tid, [
                interned["function_names", frame.function_name_id].str.decode()
                for frame in frames]))

    def events(self, name: str) -> list[Any]:
        return [getattr(event, name) for _, event in self.ftrace if event.HasField(name)]

    def run_times(self) -> Counter[int]:
        """By thread id. The switches of each CPU must chain."""
        times: Counter[int] = Counter()
        running: dict[int, tuple[int, int]] = {}
        for cpu, event in self.ftrace:
            if event.HasField("sched_switch"):
                tid, since = running.get(cpu, (0, event.timestamp))
                assert tid == event.sched_switch.prev_pid
                times[tid] += event.timestamp - since
                running[cpu] = event.sched_switch.next_pid, event.timestamp
        return times
