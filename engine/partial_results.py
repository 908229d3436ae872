"""The best hypothesis so far, while an utterance is in progress."""

from collections.abc import Callable

from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.decoder.lattice import along, keywords_on, text_of
from stentor.engine.decoder.search import Path, Search
from stentor.engine.events import PartialEvent, Speaker


class PartialResults:
    """Of one utterance."""

    def __init__(
        self, configuration: Configuration, search: Search, segment: Callable[[int, int], Segment], wake_end: int | None
    ) -> None:
        self._configuration, self._search, self._segment, self._wake_end = configuration, search, segment, wake_end
        self._speaker: Speaker | None = None
        self._next_guess = search.first_guess
        self._shown: object = ("", [], None)

    def latest(self, duration: float) -> PartialEvent | None:
        """None if it would say nothing new."""
        configuration, graph = self._configuration, self._search.graph
        path, outside = self._search.leader()
        length = len(path.units)
        if not length:
            return None
        if configuration.roster and length >= self._next_guess:
            self._speaker = configuration.roster.identify(along(path, self._segment(path.first, path.first + length)))
            self._next_guess <<= (length // self._next_guess).bit_length()  # keeps the work linear in the length
        keywords = self._keywords(path) if outside and path.words else []
        text = "" if outside or self._is_asleep(path) else text_of(graph, [word.arc for word in path.words])
        text = " ".join(keywords) if configuration.grammar.keywords_only else text
        before, self._shown = self._shown, (text, keywords, self._speaker and self._speaker["name"])
        if before == self._shown:
            return None
        start, end = configuration.seconds(path.first, duration), configuration.seconds(path.first + length, duration)
        event: PartialEvent = {"type": "partial", "start": start, "end": end, "text": text, "speaker": self._speaker}
        if configuration.options.keywords:
            event["keywords"] = keywords
        return event

    def _keywords(self, path: Path) -> list[str]:
        """Those that the first pass alone would report: its candidates are many."""
        segment = self._segment(path.first, path.first + len(path.units))
        candidates, thresholds = keywords_on(self._search, path, segment), self._configuration.keyword_thresholds
        return [keyword.text for keyword, _ in self._configuration.confirmed(candidates, thresholds)]

    def _is_asleep(self, path: Path) -> bool:
        configuration, end = self._configuration, self._wake_end
        return bool(configuration.options.wake) and (end is None or not configuration.is_just_after(end, path.first))
