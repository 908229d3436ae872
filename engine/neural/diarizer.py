"""Who spoke when: online clustering of a stream's utterances."""

import numpy as np

from stentor.engine.decoder.hypothesis import Hypothesis, Voice
from stentor.engine.neural.style_head import pooled_speech
from stentor.engine.neural.voiceprints import LEAST_SPEECH, Voiceprints

MOST_VOICES = 32


class OnlineDiarizer:
    def __init__(self, model: Voiceprints) -> None:
        self._model = model
        self._voices: list[Voice] = []

    def label(self, speech: Hypothesis) -> Voice | None:
        mean, seconds = pooled_speech(speech)
        if seconds < LEAST_SPEECH:
            return None
        if self._voices:
            prints = [self._model.printed(voice.mean, voice.seconds) for voice in self._voices]
            scores = self._model.scorer(prints).score(mean, seconds)[0]
            if scores.max() > -1 or len(self._voices) == MOST_VOICES:
                voice = self._voices[int(scores.argmax())]
                mean = np.average([voice.mean, mean], 0, [voice.seconds, seconds]).astype(np.float32)
                self._voices[voice.label] = Voice(voice.label, mean, voice.seconds + seconds)
                return self._voices[voice.label]
        self._voices.append(Voice(len(self._voices), mean, seconds))
        return self._voices[-1]
