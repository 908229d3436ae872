"""A stream's events, in order, some of which may wait for a second pass."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding
from stentor.engine.decoder.search import Progress
from stentor.engine.events import Event
from stentor.engine.passes import is_costly
from stentor.engine.summary import Summarizer

Report = Callable[[Configuration, Decoding, int, float], Sequence[Event]]
Deferred = Callable[[], Sequence[Event]]


class Outbox:
    def __init__(self, frame_step: float, live: bool, report: Report) -> None:
        self.live, self._frame_step, self._report = live, frame_step, report
        self._summarizer = Summarizer()
        self._queue: list[Event | Deferred] = []
        self._traced = 0
        self.defers = self.has_deferred = False
        # While the padding after the last sample is decoded: the duration, and the frames that belong to the stream.
        self.end = self.last_frame = math.inf

    def put(self, event: Event) -> None:
        self._queue.append(event)

    def report(self, configuration: Configuration, decoding: Decoding, stop: int) -> None:
        """A report may depend on those before it, so once one waits, they all do."""
        report = partial(self._summarized, configuration, decoding, stop, self.end)
        self.has_deferred = self.has_deferred or (self.defers and is_costly(configuration, decoding))
        self._queue += [report] if self.has_deferred else report()

    def finish(self, duration: float) -> None:
        def done() -> list[Event]:
            return [{"type": "done", "duration": duration, "summary": self._summarizer.summary()}]

        self._queue += [done] if self.has_deferred else done()

    def _summarized(self, configuration: Configuration, decoding: Decoding, stop: int, end: float) -> Sequence[Event]:
        events = self._report(configuration, decoding, stop, end)
        self._summarizer.add(events)
        return events

    def trace(self, configuration: Configuration, first: int, progress: Progress) -> None:
        """From frame `first`. Frames that are searched again after a cut have been traced already."""
        start, stop = max(first, self._traced), int(min(first + len(progress.path), self.last_frame))
        if stop <= start:
            return
        self._traced, options = stop, configuration.options
        tracing = self.live if options.trace is None else options.trace
        if not options.stress or not tracing:
            return
        rows, step = slice(start - first, stop - first), self._frame_step
        path, levels = progress.path[rows].tolist(), progress.levels[rows].tolist()
        times, scores = (round(start * step, 3), round(stop * step, 3)), progress.styles[rows].tolist()
        self._queue.append(
            {"type": "trace", "start": times[0], "end": times[1], "path": path, "scores": scores, "level": levels}
        )

    def ready(self) -> list[Event]:
        """The events before the first deferred pass."""
        events: list[Event] = []
        for item in self._queue:
            if callable(item):
                break
            events.append(item)
        del self._queue[: len(events)]
        return events

    def resume(self) -> list[Event]:
        queue, self._queue, self.has_deferred = self._queue, [], False
        return [event for item in queue for event in (item() if callable(item) else [item])]
