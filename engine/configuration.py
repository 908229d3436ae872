"""What a recognizer fixes for its streams."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from stentor.engine.compiled_grammar import CompiledGrammar
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.decoder.search import SearchSpace
from stentor.engine.model import Model, Turn
from stentor.engine.options import Options
from stentor.engine.speakers.roster import Roster

WAKE_OVERLAP = 0.15  # seconds by which two passes may disagree on where a wake phrase ends


@dataclass(frozen=True, eq=False)
class Configuration:
    model: Model
    options: Options
    grammar: CompiledGrammar
    space: SearchSpace
    roster: Roster | None  # None while nobody is enrolled
    turn: Turn = nullcontext

    @cached_property
    def threshold(self) -> float:
        """The least confidence of a match."""
        options, usual = self.options, self.model.confidence.thresholds
        if options.min_confidence is not None:
            return options.min_confidence
        return usual.commands if options.phrases is None and options.grammar is None else usual.phrases

    @cached_property
    def keyword_thresholds(self) -> dict[str, float | None]:
        """The least confidence of each keyword, by its text. None leaves it to the model."""
        keywords, usual = self.options.keywords, self.options.min_confidence
        given = keywords if isinstance(keywords, dict) else dict.fromkeys(keywords)
        return {self._text(phrase): usual if least is None else least for phrase, least in given.items()}

    @cached_property
    def wake_thresholds(self) -> dict[str, float]:
        """A wake phrase does nothing without a command, so it need be no surer than one."""
        return dict.fromkeys(map(self._text, self.options.wake), self.model.confidence.thresholds.phrases)

    def confirmed(
        self, keywords: Iterable[Hypothesis], thresholds: Mapping[str, float | None]
    ) -> list[tuple[Hypothesis, float]]:
        """The candidates that have a threshold and reach it, each with its confidence."""
        scored = ((keyword, self.model.confidence(keyword)[0]) for keyword in keywords if keyword.text in thresholds)
        return [(keyword, sure) for keyword, sure in scored if sure >= self._least(keyword, thresholds[keyword.text])]

    def is_just_after(self, wake_end: int, frame: int) -> bool:
        return -WAKE_OVERLAP <= (frame - wake_end) * self.space.frame_step <= self.options.wake_seconds

    def seconds(self, frame: float, duration: float) -> float:
        """The padding after a stream's last sample is decoded, but no time lies in it."""
        return round(min(max(frame, 0) * self.space.frame_step, duration), 3)

    def _least(self, keyword: Hypothesis, given: float | None) -> float:
        if given is not None:
            return given
        usual = self.model.confidence.thresholds
        return usual.cried_keywords if self._is_cried(keyword) else usual.keywords

    def _is_cried(self, keyword: Hypothesis) -> bool:
        """Stress blurs a word, and makes it matter more. Calm speech, which holds most false alarms, is unaffected."""
        classifier = self.model.style_classifier if self.options.stress else None
        probabilities = classifier.probabilities(keyword, None) if classifier else None
        return probabilities is not None and bool(probabilities @ self.space.stressed >= 0.5)

    def _text(self, phrase: str) -> str:
        return " ".join(self.model.lexicon.tokens(phrase))
