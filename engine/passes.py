"""From the first pass's reading of an utterance to its final results, by way of any second passes."""

import math

from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding
from stentor.engine.decoder.second_pass import Rescoring, parts, search_again
from stentor.engine.events import FinalEvent
from stentor.engine.reporter import Reporter


def finals(configuration: Configuration, decoding: Decoding, duration: float) -> list[FinalEvent]:
    """If a wait for more words did not pay, the utterance's parts are reported in its place."""
    space, reporter = configuration.space, Reporter(configuration, duration)
    whole = reporter.final(last_pass(configuration, decoding))
    if whole is None:
        return []
    pieces = []
    for segment in parts(space, decoding):
        rescoring = Rescoring(segment, configuration.model.acoustics.unit_scores)
        if piece := reporter.final(
            last_pass(configuration, search_again(space, rescoring, configuration.options.alternatives))
        ):
            pieces.append(piece)
    return pieces if _are_better(pieces, whole) else [whole]


def is_costly(configuration: Configuration, decoding: Decoding) -> bool:
    """Whether `finals` may run a model's second pass."""
    second_pass = configuration.model.second_pass
    return second_pass is not None and (second_pass.is_wanted(decoding) or bool(parts(configuration.space, decoding)))


def last_pass(configuration: Configuration, decoding: Decoding) -> Decoding:
    second_pass = configuration.model.second_pass
    if second_pass is None or not second_pass.is_wanted(decoding):
        return decoding
    return search_again(configuration.space, second_pass.rescore(decoding), configuration.options.alternatives)


def _are_better(pieces: list[FinalEvent], whole: FinalEvent) -> bool:
    """A match gives way only to parts that explain more of the speech, and not much less surely."""
    if not whole["text"]:
        return bool(pieces)
    matched = [piece for piece in pieces if piece["text"]]
    fuller = sum(len(piece["words"]) for piece in matched) > len(whole["words"])
    return fuller and math.prod(piece["confidence"] for piece in matched) > whole["confidence"] / 2
