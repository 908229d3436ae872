"""What a recognizer fixes for its streams."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stentor.engine.compiled_grammar import CompiledGrammar
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.decoder.search import SearchSpace
from stentor.engine.model import Model
from stentor.engine.options import Options
from stentor.engine.speakers.roster import Roster


@dataclass(frozen=True, eq=False)
class Configuration:
    model: Model
    options: Options
    grammar: CompiledGrammar
    space: SearchSpace
    roster: Roster | None  # None while nobody is enrolled

    @cached_property
    def thresholds(self) -> tuple[float, float]:
        """The least confidence of a match, and of a keyword."""
        options, usual = self.options, self.model.confidence.thresholds
        if options.min_confidence is not None:
            return options.min_confidence, options.min_confidence
        return usual.commands if options.phrases is None and options.grammar is None else usual.phrases, usual.keywords

    def confirmed(self, keywords: Iterable[Hypothesis]) -> list[tuple[Hypothesis, float]]:
        """The candidates that are sure enough, each with its confidence."""
        scored = ((keyword, self.model.confidence(keyword)[0]) for keyword in keywords)
        return [(keyword, confidence) for keyword, confidence in scored if confidence >= self.thresholds[1]]

    def seconds(self, frame: int, duration: float) -> float:
        """The padding after a stream's last sample is decoded, but no time lies in it."""
        return round(min(frame * self.space.frame_step, duration), 3)
