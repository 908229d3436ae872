"""The 1999 paper's size (35 words, 4 channels, 15 states, 28 features), against hmmlearn's Viterbi."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from hmmlearn.hmm import GaussianHMM

from stentor.clients.bench import Figures
from stentor.engine import Recognizer, warm_up
from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.decoder.topology import LEAVE, STAY
from stentor.engine.events import Word
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSetName
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT
from stentor.engine.whole_word.word_model import WordModel
from stentor.models import Row, train
from stentor.models.data.manifest import select
from stentor.models.data.synthetic import synthetic_rows
from stentor.models.data.tokens import analyse

WORDS, CHANNELS, STATES, RATE = 35, 4, 15, 8000
FEATURES: FeatureSetName = "table-2"
TOKENS_PER_WORD, TEST_CLIPS = 60, 140
CHUNK, WHOLE = RATE // 10, 10**9
NO_BEAM = 1e6


def measure(manifest: Path | None) -> Iterator[Figures]:
    training, testing = _recorded(manifest) if manifest else _synthetic()
    model = train(training, rate=RATE, features=FEATURES, states=STATES, mixtures=1)
    exhaustive = replace(model)
    vars(exhaustive)["acoustics"] = replace(model.acoustics, topology=replace(model.acoustics.topology, beam=NO_BEAM))
    warm_up(model)
    chosen = np.random.default_rng(0).permutation(len(testing))[:TEST_CLIPS]
    clips, said = [read_audio(testing[n].audio, RATE) for n in chosen], [testing[n].text for n in chosen]

    def row(decoder: str, speed: float, hypotheses: Sequence[str]) -> Figures:
        right = 100 * float(np.mean(np.equal(hypotheses, said)))
        return {"decoder": decoder, "audio_s_per_cpu_s": speed, "times_peer": speed / peer, "percent_right": right}

    runs = {
        "Stentor, 100 ms chunks": _stentor(model, clips, CHUNK),
        "Stentor, 100 ms chunks, no beam": _stentor(exhaustive, clips, CHUNK),
        "Stentor, all at once": _stentor(model, clips, WHOLE),
    }
    peer, peer_texts = _hmmlearn(model, clips, next(iter(runs.values()))[1])
    yield row(f"hmmlearn, {len(model.commands)} models of {CHANNELS * STATES} states", peer, peer_texts)
    for decoder, (speed, words) in runs.items():
        yield row(decoder, speed, [" ".join(word["word"] for word in clip) for clip in words])


def _synthetic() -> tuple[list[Row], list[Row]]:
    words = [f"word{number}" for number in range(WORDS)]
    return synthetic_rows(words), synthetic_rows(words, speakers=["unheard"])


def _recorded(manifest: Path) -> tuple[list[Row], list[Row]]:
    """Unless the rows have four styles, they are dealt to four channels in turn, which costs the decoder the same."""
    rows = select(manifest, "train")
    words = [word for word, _ in Counter(row.text for row in rows).most_common(WORDS)]
    rng, training = np.random.default_rng(0), list[Row]()
    for word in words:
        tokens = [row for row in rows if row.text == word]
        training += [tokens[n] for n in rng.permutation(len(tokens))[:TOKENS_PER_WORD]]
    if len({row.style for row in training}) != CHANNELS:
        names = ["neutral", *(f"channel {number}" for number in range(1, CHANNELS))]
        training = [replace(row, style=names[n % CHANNELS]) for n, row in enumerate(training)]
    return training, select([row for row in select(manifest, "test") if row.text in words], "test")


def _stentor(model: WordModel, clips: Sequence[Floats], chunk: int) -> tuple[float, list[list[Word]]]:
    """The clips end to end through one stream, trace and stress included. Gives each clip's words, timed within it."""
    samples, stream = np.concatenate(clips), Recognizer(model).stream(RATE)
    pieces = [samples[first : first + chunk] for first in range(0, len(samples), chunk)]
    began = time.process_time()
    finals = [event for piece in pieces for event in stream.feed(piece) if event["type"] == "final"]
    finals += [event for event in stream.finish() if event["type"] == "final"]
    speed = stream.duration / (time.process_time() - began)
    starts, words = np.cumsum([0, *map(len, clips[:-1])]) / RATE, [list[Word]() for _ in clips]
    for word in (word for final in finals for word in final["words"]):
        clip = np.searchsorted(starts, (word["start"] + word["end"]) / 2) - 1
        words[clip].append({**word, "start": max(0, word["start"] - starts[clip]), "end": word["end"] - starts[clip]})
    return speed, words


def _hmmlearn(model: WordModel, clips: Sequence[Floats], words: Sequence[list[Word]]) -> tuple[float, list[str]]:
    """It is handed the features and each word's endpoints for free. Its speed is over the frames that it decodes."""
    peers, tokens = {word: _as_hmmlearn(model, word) for word in model.commands}, []
    for clip, found in zip(clips, words, strict=True):
        features = analyse(clip, RATE, FEATURE_SETS[FEATURES])[0].astype(np.float64)
        if found:
            features = features[
                round(found[0]["start"] / model.acoustics.frame_step) : round(
                    found[-1]["end"] / model.acoustics.frame_step
                )
            ]
        tokens.append(features)
    began = time.process_time()
    hypotheses = [max(peers, key=lambda word: peers[word].decode(token)[0]) for token in tokens]
    return sum(map(len, tokens)) * model.acoustics.frame_step / (time.process_time() - began), hypotheses


def _as_hmmlearn(model: WordModel, word: str) -> GaussianHMM:
    """The same Gaussians and transitions, with state s of channel c as state s * channels + c."""
    (units,), channels = model.lexicon.pronunciations(word), len(model.styles)
    steps = np.exp(model.log_transitions[list(units)], dtype=np.float64)
    transitions = np.zeros((len(units), channels, len(units), channels))
    for state, step in enumerate(steps):
        transitions[state, :, state] = step[STAY]
        transitions[state, :, min(state + 1, len(units) - 1)] += step[LEAVE]
    size, first = len(units) * channels, (units[0] - FIRST_WORD_UNIT) * channels
    square = transitions.reshape(size, size)
    peer = GaussianHMM(size, "diag")
    peer.startprob_ = (np.arange(size) < channels) / channels
    peer.transmat_ = square / square.sum(axis=1, keepdims=True)
    peer.means_ = model.words.means[first : first + size, 0].astype(np.float64)
    peer.covars_ = model.words.variances[first : first + size, 0].astype(np.float64)
    return peer
