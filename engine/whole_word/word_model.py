"""A user's own model: one left-to-right N-channel HMM of Gaussian mixtures for each word or phrase."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.errors import GrammarError
from stentor.engine.features.cepstra import FEATURE_SETS, LOOKAHEAD, FeatureSetName, FrontEnd
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.hmm.gaussians import Mixtures, moments
from stentor.engine.model import FILLER, LEAVE, SILENCE, Heard, Scores, Span, SpeakerModel, Topology
from stentor.engine.speakers.speaker_hmm import HmmSpeakers
from stentor.engine.whole_word import word_confidence
from stentor.engine.whole_word.style_fusion import StyleFusion, free_evidence, word_evidence
from stentor.engine.whole_word.word_confidence import Fit, Verifier

FIRST_WORD_UNIT = FILLER + 1
# Long phrases differ by more nats than short words do, so the search is scaled to a word's usual number of states.
PENALTY_PER_WORD, PENALTY_PER_STATE = 20.0, 3.5
BEAM_PAST_PENALTY = ((15, 30, 200), (20.0, 78.0, 520.0))  # at these numbers of states
TRACE_LAG = 12
TRACE_SCALE = 0.8
SPEAKER_ORDER = 1  # higher orders measure no better, and cost more


def word_key(text: str) -> str:
    """The same for texts that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True, eq=False)
class StyleJudge:
    """What classifies styles. Its Gaussians are phase 2's, which phase 3 would blur."""

    channels: Mixtures  # laid out as `WordModel.words`
    typical: Mixtures  # one Gaussian for each state
    matched: StyleFusion  # on a path through words
    unmatched: StyleFusion  # on any other speech


@dataclass(frozen=True, eq=False)
class WordModel:
    rate: int
    features: FeatureSetName
    method: str
    styles: tuple[str, ...]
    stressed: tuple[str, ...]
    chosen_styles: tuple[str, ...] | None  # the styles that training was limited to, if it was
    commands: tuple[str, ...]
    lengths: tuple[int, ...]  # each command's number of states
    words: Mixtures  # row (unit - FIRST_WORD_UNIT) * channels + channel
    background: Mixtures  # silence, then the filler of each channel
    moves: Floats  # as in Topology
    judge: StyleJudge | None  # None with one channel
    verifier: Verifier
    channel: str = field(default="style", kw_only=True)  # the manifest's field whose values are the `styles`

    frame_step = FRAME_STEP
    lookahead = LOOKAHEAD
    min_confidence = 0.25

    @cached_property
    def topology(self) -> Topology:
        states = float(np.median(self.lengths))
        penalty = PENALTY_PER_WORD + PENALTY_PER_STATE * states
        return Topology(
            self.moves, penalty + float(np.interp(states, *BEAM_PAST_PENALTY)), penalty, TRACE_LAG, TRACE_SCALE
        )

    @cached_property
    def speakers(self) -> SpeakerModel:
        return HmmSpeakers(self.rate, SPEAKER_ORDER)

    def front_end(self) -> FrontEnd:
        return FrontEnd(self.rate, FEATURE_SETS[self.features])

    def scorer(self) -> "WordScorer":
        return WordScorer(self)

    def scores(self, features: Floats) -> Scores:
        """Each of its frames holds the features, then the scores of the background's mixtures."""
        terms = moments(features)
        units = self._units.score_moments(terms).reshape(len(terms), len(self.moves), len(self.styles))
        background = self.background.score_moments(terms)
        units[:, SILENCE], units[:, FILLER] = background[:, :1], background[:, 1:]
        return Scores(units, np.concatenate((features, background), axis=1))

    def unit_scores(self, frames: Floats) -> Floats:
        return self.scores(self._columns(frames)[0]).units

    @cached_property
    def _units(self) -> Mixtures:
        """The words after stand-ins for silence and the filler, so that the product needs no copying."""
        return Mixtures.concatenate([self.words[np.zeros(FIRST_WORD_UNIT * len(self.styles), int)], self.words])

    @cached_property
    def _spellings(self) -> dict[str, tuple[int, ...]]:
        spans = zip(self.commands, pairwise(self._first_units.tolist()), strict=True)
        return {word_key(command): tuple(range(*span)) for command, span in spans}

    @cached_property
    def _first_units(self) -> Ints:
        """Of each command, then the number of units."""
        return np.cumsum([FIRST_WORD_UNIT, *self.lengths], dtype=np.int32)

    @cached_property
    def _longest_command(self) -> int:
        return max(len(command.split()) for command in self.commands)

    def tokens(self, phrase: str) -> list[str]:
        """The phrase as trained commands, longest first; if there is no way, as few unknown words as can be."""
        words = phrase.split()
        best: dict[int, tuple[int, list[str]]] = {len(words): (0, [])}
        for first in reversed(range(len(words))):
            pieces = {first + n: " ".join(words[first : first + n]) for n in range(self._longest_command, 0, -1)}
            ways = [
                (best[stop][0], [piece, *best[stop][1]])
                for stop, piece in pieces.items()
                if stop in best and word_key(piece) in self._spellings
            ]
            unknown, rest = best[first + 1]
            best[first] = min([*ways, (unknown + 1, [words[first], *rest])], key=lambda way: way[0])
        return best[0][1]

    def spellings(self, token: str, pronunciations: Sequence[str] = ()) -> Sequence[tuple[int, ...]]:
        if pronunciations:
            raise GrammarError("this model knows whole words from recordings, and takes no pronunciations")
        if (units := self._spellings.get(word_key(token))) is None:
            known = ", ".join(map(repr, self.commands[:12])) + (", ..." if len(self.commands) > 12 else "")
            raise GrammarError(f"the model was not trained on {token!r}: it knows {known}")
        return [units]

    def is_speech(self, heard: Heard) -> bool:
        """Words have passed the stricter test of their confidence, so only the filler's path meets the network's."""
        return self.stands_out(heard) and bool(
            heard.words or self.speech_signs(heard) @ self.verifier.speech_weights > 0
        )

    def stands_out(self, heard: Heard) -> bool:
        return word_confidence.stands_out(self._fit(heard).over_silence[heard.units != SILENCE])

    def speech_signs(self, heard: Heard) -> Doubles:
        return word_confidence.speech_signs(self._fit(heard), heard.units != SILENCE)

    def confidence(self, heard: Heard) -> tuple[float, Sequence[float]]:
        """The text is as sure as its least sure word. One that began before the longest utterance's reach has 0."""
        words = [self._confidence(heard, word) if word.stop > word.first else 0.0 for word in heard.words]
        return min(words, default=0.0), words

    def word_signs(self, heard: Heard, word: Span) -> Doubles:
        fit, units, verifier = self._fit(heard), heard.units[word.first : word.stop], self.verifier
        first, stop = int(units[0]), int(units[-1]) + 1
        return word_confidence.word_signs(
            fit.sounds,
            units,
            word.first,
            verifier.states[first - FIRST_WORD_UNIT : stop - FIRST_WORD_UNIT],
            float(verifier.usual[self._first_units.searchsorted(first, "right") - 1]),
            fit.over_filler[word.first : word.stop],
            heard.lead / sum(other.stop - other.first for other in heard.words),
            float(self._usual_stays[first:stop].sum()),
            len(self.commands),
        )

    def _confidence(self, heard: Heard, word: Span) -> float:
        odds = float(self.word_signs(heard, word) @ self.verifier.word_weights)
        odds += word_confidence.prior(int(heard.units[word.stop - 1] - heard.units[word.first]) + 1)
        if odds < word_confidence.BEYOND_DOUBT:
            scores = self.scores(self._columns(heard.frames[word.first : word.stop])[0]).units
            deficit = word_confidence.deficit(scores, self._first_units, int(heard.units[word.stop - 1]))
            odds -= word_confidence.DEFICIT_WEIGHT * max(0.0, deficit - word_confidence.FORGIVEN_DEFICIT)
        return word_confidence.probability(odds)

    def _fit(self, heard: Heard) -> Fit:
        if not isinstance(fit := heard.notes.get("fit"), Fit):
            features, silence, fillers = self._columns(heard.frames)
            filler = fillers.max(axis=1)
            own = self._along(features, heard.units) if heard.units.max() > FILLER else filler
            sounds = self.verifier.network.probabilities(features)
            fit = heard.notes["fit"] = Fit(np.where(heard.units == FILLER, filler, own) - silence, own - filler, sounds)
        return fit

    def style_probabilities(self, heard: Heard, baseline: Floats | None = None) -> Doubles | None:
        if self.judge is None:
            return None
        speech = heard.units != SILENCE
        if not speech.any():
            return np.full(len(self.styles), 1 / len(self.styles))
        features, _, fillers = self._columns(heard.frames[speech])
        layout, states = FEATURE_SETS[self.features], heard.units[speech] - FIRST_WORD_UNIT
        evidence = free_evidence(features, layout, fillers)
        if states.min() < 0:
            return self.judge.unmatched.probabilities(evidence)
        evidence = word_evidence(evidence, features, layout, states, self.judge.channels, self.judge.typical)
        return self.judge.matched.probabilities(evidence)

    def _columns(self, frames: Floats) -> tuple[Floats, Floats, Floats]:
        """Features, silence's score and the fillers' scores."""
        size = self.words.means.shape[2]
        return frames[:, :size], frames[:, size], frames[:, size + 1 :]

    def _along(self, features: Floats, units: Ints) -> Floats:
        """Each frame's score in the best channel of its unit, if that belongs to a word."""
        channels = len(self.styles)
        return np.asarray(self._units.score_along(features, units * np.int32(channels), channels).max(axis=1))

    @cached_property
    def _usual_stays(self) -> Floats:
        return np.asarray(1 / np.exp(self.moves[:, LEAVE]).sum(axis=2).mean(axis=1))


class WordScorer:
    def __init__(self, model: WordModel) -> None:
        self._model, self._front_end = model, model.front_end()

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        return self._model.scores(self._front_end.push(samples, spectrum))
