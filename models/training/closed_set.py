"""The papers' isolated-word test: every word's HMM scores a recording, with no beam, endpoint or rejection."""

from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.features.cepstra import FEATURE_SETS
from stentor.engine.hmm.trellis import Trellis
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.data.tokens import analyse
from stentor.models.training.chains import Chain


class WordPath(NamedTuple):
    score: float  # -inf if the recording has fewer frames than the word has states
    states: Ints  # for each frame of the word
    channels: Ints


class ClosedSet:
    def __init__(self, model: WordModel) -> None:
        self.model, self._trellises = model, dict[tuple[str, int | None], Trellis]()
        self._units = {word_key(command): model.lexicon.pronunciations(command)[0] for command in model.commands}

    def scores(self, samples: Floats) -> Floats:
        """[frames, units, channels], for samples at the model's rate."""
        model = self.model
        return model.acoustics.scores(analyse(samples, model.rate, FEATURE_SETS[model.features])[0])[0]

    def path(self, scores: Floats, word: str, channel: int | None = None) -> WordPath:
        """The best path through one word, between optional silences: in any channels, or in `channel` alone."""
        key, kept = word_key(word), slice(None) if channel is None else slice(channel, channel + 1)
        units = self._units[key]
        own = scores[:, units[0] : units[-1] + 1, kept]
        width = own.shape[2]
        if (key, channel) not in self._trellises:
            rows = (np.array(units)[:, None] - FIRST_WORD_UNIT) * scores.shape[2] + np.arange(scores.shape[2])[kept]
            transitions = np.exp(self.model.log_transitions[list(units)][..., kept, kept], dtype=np.float64)
            self._trellises[key, channel] = Chain(self.model.words[rows.ravel()], transitions).amid_silence()
        columns = np.hstack((own.reshape(len(own), len(units) * width), scores[:, SILENCE, :1]))
        score, path = self._trellises[key, channel].viterbi(columns)
        inside = path[(path >= 0) & (path < len(units) * width)]
        return WordPath(score, inside // width, inside % width + (channel or 0))

    def separation(self, scores: Floats, text: str, channel: int | None = None) -> float | None:
        """The right word's score less the best other word's, for a frame of the right word: positive if it wins.

        None if the text is not one command, or if it or all its rivals are too long to fit.
        """
        if word_key(text) not in self._units:
            return None
        paths = {word: self.path(scores, word, channel) for word in self._units}
        right = paths.pop(word_key(text))
        lead = right.score - max((other.score for other in paths.values()), default=-np.inf)
        return lead / len(right.states) if np.isfinite(lead) else None
