"""The features by which a whole-word model tells speech from noise, and its own words from others."""

from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats, Ints
from stentor.engine.kernels.jit import kernel
from stentor.engine.whole_word.sound_network import NOISE, QUIET, STRIDE, SoundNetwork
from stentor.engine.whole_word.templates import Templates

# Stored models hold a weight for each feature, so they depend on how the features are defined.
WORD_FEATURES: Final = 11
SPEECH_FEATURES: Final = 6
CLEAR_GAIN = 3.0  # nats over silence, for a frame that is clearly speech
FEWEST_CLEAR_FRAMES, LEAST_CLEAR_SHARE = 6, 0.2
SPEECH_WINDOW = 100  # frames: so much speech is enough, whatever surrounds it
BEYOND_DOUBT = 3.0  # log odds; a word under this is also tried against the words that the grammar leaves out
FORGIVEN_DEFICIT = 0.3  # nats a frame behind such a word: the grammar is still the better guide
DEFICIT_WEIGHT = 4.0
PHRASE_STATES, PHRASE_BENEFIT = (20, 30), 0.8  # log odds: a long phrase is said by chance less often than a word


@dataclass(frozen=True, eq=False)
class Verifier:
    """A second opinion on the Gaussians' best path, which is their best even when nothing fits."""

    network: SoundNetwork
    states: Floats  # [word states, SOUNDS]: the mean of each state's `state_sounds` in training, of unit length
    usual: Floats  # [commands]: the similarity to those states of a token that was held out
    templates: Templates | None  # None in models from before format 3
    word_weights: Floats  # of the templates' features, if any, then `word_features`
    speech_weights: Floats  # of `speech_features`


class Fit(NamedTuple):
    """How each frame of one path fits."""

    over_silence: Floats
    over_filler: Floats
    sounds: Floats  # the network's probabilities


def prior(states: int) -> float:
    shortest, longest = PHRASE_STATES
    return PHRASE_BENEFIT * min(max((states - shortest) / (longest - shortest), 0), 1)


def stands_out(over_silence: Floats) -> bool:
    clear = np.count_nonzero(over_silence > CLEAR_GAIN)
    return bool(clear >= max(FEWEST_CLEAR_FRAMES, LEAST_CLEAR_SHARE * len(over_silence)))


def speech_features(fit: Fit, marked: Flags) -> Doubles:
    """What tells speech from noise, in the clearest SPEECH_WINDOW of the marked frames.

    Speech gives phones that are clear and that change; a noise gives vague ones, or the same one throughout.
    """
    frames = np.flatnonzero(marked)
    clarity, length = fit.sounds[:, :QUIET].max(axis=1)[frames // STRIDE], min(len(frames), SPEECH_WINDOW)
    windows = np.convolve(clarity, np.full(length, 1 / length), "valid")
    chosen = frames[windows.argmax() :][:length]
    sounds = fit.sounds[chosen // STRIDE]
    sameness = np.linalg.norm(np.sqrt(sounds).mean(axis=0))
    gain = np.arcsinh(fit.over_silence[chosen].mean())
    return np.array([windows.max(), sameness, sounds[:, NOISE].mean(), gain, np.log(length), 1.0])


@kernel
def state_sounds(sounds: Floats, units: Ints, first: int) -> tuple[Floats, Ints]:
    """For each state of a word that starts at frame `first`: its mean root probabilities, of unit length, and its stay.

    The product of two such rows is their *similarity*, from 0 to 1.
    """
    lowest = units.min()
    rows = np.zeros((units.max() - lowest + 1, sounds.shape[1]), np.float32)
    stays = np.zeros(len(rows), np.int32)
    for t in range(len(units)):
        row, frame = rows[units[t] - lowest], sounds[(first + t) // STRIDE]
        stays[units[t] - lowest] += 1
        for sound in range(len(row)):
            row[sound] += np.sqrt(frame[sound])
    for row in rows:
        row /= np.sqrt(np.sum(row * row)) + np.float32(1e-9)
    return rows, stays


@kernel
def word_features(
    sounds: Floats,
    units: Ints,
    first: int,
    states: Floats,
    usual: float,
    over_filler: Floats,
    lead: float,
    usual_frames: float,
    commands: int,
) -> Doubles:
    """What tells a word from an impostor. `states` and `usual` are the word's own; `lead` is in nats a frame."""
    rows, stays = state_sounds(sounds, units, first)
    similarity = (rows * states).sum(axis=1)
    count, mean, quarter = len(stays), similarity.mean(), max(1, len(stays) // 4)
    worst = 1.0
    for state in range(count - quarter + 1):
        worst = min(worst, similarity[state : state + quarter].mean())
    lead = max(0.0, min(lead, over_filler.mean() + 1, 3.0))  # the filler stands in for competitors beyond the beam
    return np.array(
        [
            mean,
            worst,  # a rhyme differs in one part only
            usual,
            (mean - usual) * np.sqrt(min(count, 60)),  # a long word's mean varies less
            np.log1p(lead),
            np.arcsinh(np.float64(over_filler.mean())),
            np.mean(stays == 1),  # impostors hurry through some states
            abs(np.log(len(units) / usual_frames)),
            np.log(count),
            1 / commands,  # a lead over few competitors says little
            1.0,
        ]
    )


@kernel
def deficit(scores: Floats, first_units: Ints, last_unit: int) -> float:
    """Nats a frame by which the word that ends in `last_unit` trails the best of all words, transitions aside.

    `scores` is [frames, units, channels]; `first_units` has each word's first unit, then the number of units.
    """
    best, own = -np.inf, -np.inf
    for word in range(len(first_units) - 1):
        first, states = first_units[word], first_units[word + 1] - first_units[word]
        paths = np.full(states + 1, -np.inf)
        paths[0] = 0.0
        for t in range(len(scores)):
            for state in range(states, 0, -1):
                paths[state] = max(paths[state], paths[state - 1]) + scores[t, first + state - 1].max()
            paths[0] = -np.inf
        best = max(best, paths[states])
        own = paths[states] if first + states - 1 == last_unit else own
    return (best - own) / len(scores) if own > -np.inf else np.inf
