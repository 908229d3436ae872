"""How likely a phone model's words are to be right: a tiny network over how well the path fits the frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.logistic import sigmoid
from stentor.engine.model import Thresholds
from stentor.engine.neural.tuning import Tuning
from stentor.engine.neural.units import BLANK

LARGEST_LEAD: Final = 12.0
WINDOW: Final = 11
FEWEST_SPEECH_FRAMES = 3
CLIPPED_LEAD_IN = 4  # frames


class Fit(NamedTuple):
    """Of a word or an utterance, mostly as log(1 + nats).

    A frame's *deficit* is how far the path's sound falls short of the likeliest, which a free phone loop would take.
    A phone's *cost* is the negative log posterior at its best frame.
    """

    phones: float
    phone_deficit: float  # for each phone, in the frames of phones
    blank_deficit: float  # for each phone, in the frames between them
    total_deficit: float
    worst_deficit: float
    mean_cost: float
    worst_cost: float
    mean_posterior: float
    entropy: float  # the min-entropy of the frames, for each phone
    speech: float
    duration: float  # frames for each phone
    worst_window: float  # the deficit of the worst WINDOW frames: a mean over a long phrase hides one wrong word
    worst_skipped: float  # the same, between phones only: a left-out word costs much here, a mispronounced one little


class Context(NamedTuple):
    lead: float
    words: float
    other_deficit: float  # of an utterance, its worst word's; of a word, its utterance's
    is_word: float
    is_keyword: float
    other_speech: float  # around a keyword
    clipped: float  # 1 if nothing was heard before the speech, as when a talk button is pressed late


class Edges(NamedTuple):
    """Log odds that the second pass finds words to start and end where the path's do. "Fire" is not in "firm"."""

    first: float
    last: float
    worst_inside: float
    keyword_edge: float  # the weaker end of a keyword, which no grammar holds in place; 0 for other words


FIT: Final = len(Fit._fields)
EDGES: Final = len(Edges._fields)
FEATURES: Final = FIT + len(Context._fields)  # stored models depend on their order
SECOND_PASS_FEATURES: Final = FEATURES + 2 * FIT + EDGES  # then each pass's own fit, and the edges
EDGE_LIMIT: Final = 8.0


@dataclass(frozen=True, eq=False)
class ConfidenceNetwork:
    hidden: Floats  # [features + 1, width], the bias last
    output: Floats  # [width + 1], the bias last

    def __call__(self, features: Doubles) -> Doubles:
        return sigmoid(np.tanh(features @ self.hidden[:-1] + self.hidden[-1]) @ self.output[:-1] + self.output[-1])


@dataclass(frozen=True, eq=False)
class PhoneConfidence:
    network: ConfidenceNetwork
    second_network: ConfidenceNetwork | None  # for frames that both passes have scored
    tuning: Tuning

    @property
    def thresholds(self) -> Thresholds:
        tuning = self.tuning
        return Thresholds(
            tuning.min_confidence,
            tuning.commands_confidence,
            tuning.keyword_confidence,
            tuning.cried_keyword_confidence,
        )

    def is_speech(self, hypothesis: Hypothesis) -> bool:
        least = self.tuning.matched_speech if hypothesis.words else self.tuning.clear_speech
        return bool(np.count_nonzero(hypothesis.frames["speech"] > least) >= FEWEST_SPEECH_FRAMES)

    def __call__(self, hypothesis: Hypothesis) -> tuple[float, Sequence[float]]:
        features = confidence_features(hypothesis)
        network = self.network if features.shape[1] == FEATURES else self.second_network
        assert network is not None
        whole, *words = network(features).tolist()
        return whole, [whole] if len(words) == 1 else words


def confidence_features(hypothesis: Hypothesis) -> Doubles:
    """[1 + words, FEATURES or SECOND_PASS_FEATURES]: the whole utterance, then each word."""
    frames, units = hypothesis.frames, hypothesis.units
    spans = np.array([(0, len(units)), *((word.first, word.stop) for word in hypothesis.words)], np.int32)
    shared = (
        frames["speech"].copy(),
        units,
        spans,
        min(hypothesis.lead, LARGEST_LEAD),
        hypothesis.spotted,
        hypothesis.other_speech,
        hypothesis.lead_in <= CLIPPED_LEAD_IN,
    )
    features = _features(frames["sounds"].copy(), *shared)
    if "second_pass" not in (frames.dtype.names or ()):
        return features
    passes = [_features(frames[name].copy(), *shared)[:, :FIT] for name in ("first_pass", "second_pass")]
    return np.hstack((features, *passes, _edges(frames["edges"].copy(), units, spans, hypothesis.spotted)))


@kernel
def _edges(logits: Floats, units: Ints, spans: Ints, spotted: bool) -> Doubles:
    """An utterance has its worst word's."""
    rows = np.full((len(spans), EDGES), EDGE_LIMIT)
    for row in range(1, len(spans)):
        first, last, inside, before = 0.0, 0.0, EDGE_LIMIT, -1
        for t in range(spans[row, 0], spans[row, 1]):
            if units[t] > BLANK and (before < 0 or units[t] != units[t - 1]):
                if before < 0:
                    first = logits[t, 0]
                else:
                    inside = min(inside, -logits[before, 1], -logits[t, 0])
                last, before = logits[t, 1], t
        rows[row] = Edges(first, last, inside, min(first, last, 1.0) if spotted else 0.0)
        for column in range(EDGES):
            rows[row, column] = min(max(rows[row, column], -EDGE_LIMIT), EDGE_LIMIT)
            rows[0, column] = min(rows[0, column], rows[row, column])
    return rows


@kernel
def _features(
    sounds: Floats, speech: Floats, units: Ints, spans: Ints, lead: float, spotted: bool, other: int, clipped: bool
) -> Doubles:
    deficits, entropies = np.empty(len(units)), np.empty(len(units))
    for t in range(len(units)):
        best, total = sounds[t].max(), np.float32(0)
        for sound in range(sounds.shape[1]):
            total += np.exp(sounds[t, sound] - best)
        deficits[t], entropies[t] = best - sounds[t, max(0, units[t] - BLANK)], np.log(total)

    fits = [_fit(deficits, entropies, speech, units, span[0], span[1]) for span in spans]
    worst_word = max([np.log1p(np.expm1(fit.phone_deficit) + np.expm1(fit.blank_deficit)) for fit in fits[1:]])
    features = np.empty((len(spans), FEATURES))
    for row, fit in enumerate(fits):
        features[row, :FIT] = fit
        features[row, FIT:] = Context(
            lead=np.log1p(lead),
            words=np.log(len(spans) - 1.0),
            other_deficit=fits[0].phone_deficit + fits[0].blank_deficit if row else worst_word,
            is_word=1.0 if row else 0.0,
            is_keyword=1.0 if spotted else 0.0,
            other_speech=np.log1p(other),
            clipped=1.0 if clipped else 0.0,
        )
    return features


@inner_kernel
def _fit(deficits: Doubles, entropies: Doubles, speech: Floats, units: Ints, first: int, stop: int) -> Fit:
    phones, in_phones, in_blanks, entropy, activity, worst_deficit = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    cost, costs, worst_cost, posteriors, spoken, window, worst_window = np.inf, 0.0, 0.0, 0.0, 0, 0.0, 0.0
    skipped, worst_skipped = 0.0, 0.0
    for t in range(first, stop):
        entropy, worst_deficit = entropy + entropies[t], max(worst_deficit, deficits[t])
        window += deficits[t] - (deficits[t - WINDOW] if t - WINDOW >= first else 0.0)
        skipped += deficits[t] if units[t] <= BLANK else 0.0
        skipped -= deficits[t - WINDOW] if t - WINDOW >= first and units[t - WINDOW] <= BLANK else 0.0
        worst_window, worst_skipped = max(worst_window, window), max(worst_skipped, skipped)
        spoken += units[t] >= BLANK
        if units[t] <= BLANK:
            in_blanks += deficits[t]
            continue
        in_phones, cost = in_phones + deficits[t], min(cost, deficits[t] + entropies[t])
        if t + 1 == stop or units[t + 1] != units[t]:
            phones, costs, worst_cost = phones + 1, costs + cost, max(worst_cost, cost)
            posteriors, activity, cost = posteriors + np.exp(-cost), activity + min(speech[t], 6.0), np.inf
    count = max(1, phones)
    return Fit(
        phones=np.log(count),
        phone_deficit=np.log1p(in_phones / count),
        blank_deficit=np.log1p(in_blanks / count),
        total_deficit=np.log1p(in_phones + in_blanks),
        worst_deficit=np.log1p(worst_deficit),
        mean_cost=np.log1p(costs / count),
        worst_cost=np.log1p(worst_cost),
        mean_posterior=posteriors / count,
        entropy=np.log1p(entropy / count),
        speech=activity / count / 6,
        duration=np.log1p(spoken / count),
        worst_window=np.log1p(worst_window),
        worst_skipped=np.log1p(worst_skipped),
    )
