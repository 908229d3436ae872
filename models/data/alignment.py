"""Forced alignment by a phone model: when each phone and word of a known text is said."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.hmm.trellis import Trellis
from stentor.engine.neural.acoustics import LATENESS
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.units import BLANK, FIRST_PHONE
from stentor.engine.text.lexicon import PHONES

GAP = (BLANK, SILENCE, BLANK)  # what may lie between words
LONGEST_REACH = 0.15  # seconds from a phone's own frames, past which a blank is a pause


class Stretch(NamedTuple):
    label: str
    start: float
    end: float
    word: int = 0  # its place in the text


def sound_scores(model: PhoneModel, samples: Floats) -> Floats:
    """[steps, units] for samples at the model's rate, whatever the style."""
    spectrum = MelSpectrum(model.rate, BANDS[model.rate]).push(samples)
    return np.ascontiguousarray(model.acoustics.unit_scores(model.towers.frames(spectrum)).max(axis=2))


def aligned_phones(model: PhoneModel, scores: Floats, text: str) -> list[Stretch]:
    """Each word in its usual pronunciation; none if there are too few frames. Raises GrammarError."""
    units, words = [*GAP[1:]], [-1, -1]
    for place, token in enumerate(model.lexicon.tokens(text)):
        spelling = [unit for phone in model.lexicon.pronunciations(token)[0] for unit in (phone, BLANK)][:-1]
        units += [*spelling, *GAP]
        words += [place] * len(spelling) + [-1] * len(GAP)
    phones = [state for state, unit in enumerate(units) if unit >= FIRST_PHONE]
    if not phones or not len(scores):
        return []
    # A path may skip any gap, but no phone.
    runs = [range(first, last + 1) for first, last in pairwise([0, *phones, len(units) - 1])]
    sources, targets = np.array(sorted({(a, b) for run in runs for a in run for b in run if a <= b})).T
    start, end = np.full((2, len(units)), -np.inf)
    start[: phones[0] + 1] = end[phones[-1] :] = 0
    path = Trellis(sources, targets, np.zeros(len(sources)), start, end, units).viterbi(scores).states
    if path[0] < 0:
        return []
    stretches = _stretches(np.array(units)[path], path, model.acoustics.frame_step)
    return [stretch._replace(word=words[state]) for stretch, state in zip(stretches, phones, strict=True)]


def free_phones(model: PhoneModel, scores: Floats) -> list[Stretch]:
    """The likeliest phones, for speech whose text the model cannot spell."""
    scores = scores.copy()
    scores[:, SILENCE + 1 : BLANK] = -np.inf
    units = scores.argmax(axis=1)
    return _stretches(units, units, model.acoustics.frame_step)


def aligned_words(model: PhoneModel, scores: Floats, text: str) -> list[Stretch]:
    phones, words = aligned_phones(model, scores, text), []
    for place, token in enumerate(model.lexicon.tokens(text)):
        if own := [phone for phone in phones if phone.word == place]:
            words.append(Stretch(token, own[0].start, own[-1].end, place))
    return words


def _stretches(units: np.ndarray, states: np.ndarray, step: float) -> list[Stretch]:
    """CTC marks a phone in a frame or two. Each also takes the blanks beside it: up to a pause, or half to a phone."""
    edges = np.flatnonzero(np.diff(states, prepend=-1, append=-1)).tolist()
    marks = [Stretch("", 0, 0)]
    for first, stop in pairwise(edges):
        if units[first] == SILENCE:
            marks.append(Stretch("", first * step, stop * step))
        elif units[first] != BLANK:
            marks.append(Stretch(PHONES[units[first] - FIRST_PHONE], first * step - LATENESS, stop * step - LATENESS))
    marks.append(Stretch("", len(units) * step, len(units) * step))
    found = []
    for before, mark, after in zip(marks, marks[1:], marks[2:], strict=False):
        if mark.label:
            start = (before.end + mark.start) / 2 if before.label else min(before.end, mark.start)
            end = (mark.end + after.start) / 2 if after.label else max(after.start, mark.end)
            start, end = max(start, mark.start - LONGEST_REACH, 0), max(min(end, mark.end + LONGEST_REACH), 0)
            found.append(Stretch(mark.label, start, end))
    return found
