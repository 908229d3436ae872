"""What a recognizer fixes for its streams."""

from dataclasses import dataclass

from stentor.engine.compiled_grammar import CompiledGrammar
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

    def seconds(self, frame: int, duration: float) -> float:
        """The padding after a stream's last sample is decoded, but no time lies in it."""
        return round(min(frame * self.space.frame_step, duration), 3)
