"""Compiling or loading every kernel ahead of the first caller."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio
from stentor.engine.decoder import traceback
from stentor.engine.decoder.backpointers import BACKPOINTER
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment, Span
from stentor.engine.decoder.topology import FILLER
from stentor.engine.errors import AudioError, GrammarError
from stentor.engine.features.pitch import PitchTracker
from stentor.engine.features.spectrum import BANDS, FRAME_STEP, MelSpectrum
from stentor.engine.model import Model
from stentor.engine.recognizer import Recognizer
from stentor.engine.speakers.roster import Roster


def warm_up(model: Model) -> None:
    """Runs a synthetic vowel through a stream, and through each part of the model that the stream might not reach."""
    samples = _vowel(model.rate)
    stream = Recognizer(model).stream(model.rate)
    stream.feed(samples)
    stream.finish()
    with suppress(GrammarError):  # only a model that guesses at unlisted words has kernels for it
        model.lexicon.pronunciations("zorblax")
    traceback.alternatives(np.full(1, -1, BACKPOINTER), 0)

    spectrum = MelSpectrum(model.rate, BANDS[model.rate]).push(samples)
    frames = model.acoustics.scorer().push(samples, spectrum).frames
    word, rows = model.commands[0], round(model.acoustics.frame_step / FRAME_STEP)
    said = np.array(model.lexicon.pronunciations(word)[0] or (FILLER,), np.int32)
    units = said[np.arange(len(frames)) * len(said) // len(frames)]
    segment = Segment(0, frames, spectrum[: len(frames) * rows].reshape(len(frames), rows, -1))
    hypothesis = Hypothesis(segment, units, np.zeros_like(units), [Span(word, 0, len(units))])
    if model.second_pass:
        audio = samples[: round(len(frames) * model.acoustics.frame_step * model.rate)].reshape(len(frames), -1)
        decoding = Decoding(segment._replace(samples=audio), hypothesis, {}, None, (), near_grammar=True, margin=0.0)
        model.confidence(replace(hypothesis, segment=model.second_pass.rescore(decoding).segment))
    if model.transcriber:
        model.transcriber.warm_up()
    PitchTracker(model.rate).push(samples)
    model.confidence.is_speech(hypothesis)
    model.confidence(hypothesis)
    if model.style_classifier:
        model.style_classifier.probabilities(hypothesis)
    with suppress(AudioError):  # a speaker model may rightly find no speech in a buzz
        Roster.enrol(model.speakers, {"": [Audio(samples, model.rate)]}).identify(hypothesis)


def _vowel(rate: int) -> Floats:
    time = np.arange(4 * rate) / rate
    pulses = np.sin(2 * np.pi * (120 * time + np.sin(3 * time))) ** 15
    return np.asarray(pulses * np.sin(np.pi * time) ** 2, np.float32)
