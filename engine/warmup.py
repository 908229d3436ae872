"""Compiling or loading every kernel ahead of the first caller."""

from contextlib import suppress

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio
from stentor.engine.decoder import traceback
from stentor.engine.decoder.backpointers import LINK
from stentor.engine.errors import AudioError, GrammarError
from stentor.engine.features.spectrum import BANDS, FRAME_STEP, MelSpectrum
from stentor.engine.model import FILLER, Heard, Model, Span
from stentor.engine.recognizer import Recognizer
from stentor.engine.speakers.roster import Roster


def warm_up(model: Model) -> None:
    """Runs a synthetic vowel through a stream, and through each judgement that the stream might not reach."""
    samples = _vowel(model.rate)
    stream = Recognizer(model).stream(model.rate)
    stream.feed(samples)
    stream.finish()
    with suppress(GrammarError):  # only a model that guesses at unlisted words has kernels for it
        model.spellings("zorblax")
    traceback.rivals(np.full(1, -1, LINK), 0)

    spectrum = MelSpectrum(model.rate, BANDS[model.rate]).push(samples)
    frames = model.scorer().push(samples, spectrum).frames
    word = model.commands[0]
    spelling = np.array(model.spellings(word)[0] or (FILLER,), np.int32)
    units = spelling[np.arange(len(frames)) * len(spelling) // len(frames)]
    rows = spectrum[: round(len(frames) * model.frame_step / FRAME_STEP)]
    heard = Heard(frames, units, np.zeros_like(units), [Span(word, 0, len(units))], 0.0, 0.0, rows)
    model.is_speech(heard)
    model.confidence(heard)
    model.style_probabilities(heard)
    with suppress(AudioError):  # a speaker model may rightly find no speech in a buzz
        Roster.enrol(model.speakers, {"": [Audio(samples, model.rate)]}).identify(heard)


def _vowel(rate: int) -> Floats:
    time = np.arange(4 * rate) / rate
    pulses = np.sin(2 * np.pi * (120 * time + np.sin(3 * time))) ** 15
    return np.asarray(pulses * np.sin(np.pi * time) ** 2, np.float32)
