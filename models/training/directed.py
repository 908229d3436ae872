"""Training the stress-directed method's classifier: phone-group HMMs from `en`'s labels, then the detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.decoder.topology import STAY
from stentor.engine.directed.detectors import StressClassifier
from stentor.engine.directed.master_features import MasterFrontEnd
from stentor.engine.directed.partition import COLUMNS, COMPONENTS, GROUPS, SILENT, STATES, Partitioner, Pieces
from stentor.engine.errors import GrammarError
from stentor.engine.features.cepstra import LOOKAHEAD
from stentor.engine.features.spectrum import BANDS, FRAME_STEP, MelSpectrum
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.style_fusion import Evidence
from stentor.models.data.alignment import aligned_phones, free_phones, sound_scores
from stentor.models.data.manifest import Row
from stentor.models.data.tokens import Token, read_samples, speech_span
from stentor.models.io.loading import english
from stentor.models.progress import Progress, tracked
from stentor.models.training.calibration import fit_fusion
from stentor.models.training.chains import Chain, Counts
from stentor.models.training.detectors import train_detectors
from stentor.models.training.phases import VARIANCE_FLOOR, Smoothing
from stentor.models.training_options import Design

LABELLED_RECORDINGS, LABELLED_PIECES = 300, 400  # plenty for eight small HMMs; the pieces are for each group
ROUNDS = 3
FOLDS = 3
GROUP_OF = {phone: group for group, phones in enumerate(GROUPS.values()) for phone in phones.split()}


def master_frames(samples: Floats, rate: int) -> Floats:
    padded = np.pad(samples, (0, round((LOOKAHEAD + FRAME_STEP) * rate)))
    return MasterFrontEnd(rate).push(padded, MelSpectrum(rate, BANDS[rate]).push(padded))


def spoken_frames(samples: Floats, rate: int) -> Floats:
    """The master features, without the silence at either end."""
    return master_frames(samples, rate)[speech_span(samples, rate)]


@dataclass(frozen=True, eq=False)
class Partitioned:
    """Training recordings, cut into phone groups. Any design of classifier can be trained on them."""

    partitioner: Partitioner
    utterances: list[Pieces]
    styles: Ints
    folds: Ints
    channels: int

    @classmethod
    def of(cls, rows: Sequence[Row], styles: Sequence[str], rate: int, progress: Progress | None = None) -> Self:
        partitioner = train_partitioner(rows, rate, progress)
        channels = {word_key(style): channel for channel, style in enumerate(styles)}
        speakers = {speaker: index for index, speaker in enumerate(dict.fromkeys(row.speaker for row in rows))}
        utterances, labels, takes = [], [], [0] * len(styles)
        for row in tracked(rows, "Partitioning", progress):
            samples, channel = read_samples(row, rate), channels[word_key(row.style or "")]
            takes[channel] += 1
            fold = (speakers[row.speaker] if len(speakers) >= FOLDS else takes[channel]) % FOLDS
            utterances.append(partitioner.pieces(spoken_frames(samples, rate)))
            labels.append((channel, fold))
        truth, folds = np.array(labels, np.int32).T
        return cls(partitioner, utterances, truth, folds, len(styles))

    def classifier(self, design: Design, progress: Progress | None = None) -> StressClassifier:
        """Its probabilities are calibrated on the scores that each fold gets from detectors trained without it."""
        evidence: dict[int, Evidence] = {}
        for fold in tracked(np.unique(self.folds).tolist(), "Training the detectors", progress):
            held_out = self.folds == fold
            seen = np.flatnonzero(~held_out | held_out.all())
            detectors = train_detectors([self.utterances[i] for i in seen], self.styles[seen], self.channels, design)
            evidence |= {
                index: detectors.evidence(self.utterances[index]) for index in np.flatnonzero(held_out).tolist()
            }
        calibration = fit_fusion(
            [evidence[index] for index in sorted(evidence)], self.styles, np.zeros_like(self.folds)
        )
        detectors = train_detectors(self.utterances, self.styles, self.channels, design)
        return StressClassifier(self.partitioner, detectors, calibration)


def train_partitioner(rows: Sequence[Row], rate: int, progress: Progress | None = None) -> Partitioner:
    labeller = english()
    chosen = np.random.default_rng(0).permutation(len(rows))[:LABELLED_RECORDINGS]
    examples: list[list[Floats]] = [[] for _ in GROUPS]
    follows, clips = np.ones((len(GROUPS), len(GROUPS)), np.float32), []
    for row in tracked([rows[index] for index in chosen], "Labelling phone groups", progress):
        clips.append(frames := master_frames(read_samples(row, rate), rate)[:, COLUMNS])
        stretches = _group_stretches(labeller, row, len(frames))
        for group, first, stop in stretches:
            examples[group].append(frames[first:stop])
        for (group, _, _), (after, _, _) in pairwise(stretches):
            follows[group, after] += 1

    variance = np.concatenate(clips).var(axis=0) + np.float32(1e-3)
    smoothing, heard = Smoothing(variance, VARIANCE_FLOOR * variance), [bool(pieces) for pieces in examples]
    follows *= np.where(heard, 1, 1e-6)  # a group that nothing was labelled as is only a stand-in
    chains = [_group_hmm(pieces[:LABELLED_PIECES] or clips[:1], smoothing) for pieces in examples]
    return Partitioner(
        Mixtures.concatenate([chain.mixtures for chain in chains]),
        np.concatenate([chain.transitions[:, STAY, 0, 0] for chain in chains]).clip(0.01, 0.99).astype(np.float32),
        follows / follows.sum(axis=1, keepdims=True),
    )


def _group_stretches(labeller: PhoneModel, row: Row, frames: int) -> list[tuple[int, int, int]]:
    """(group, first frame, stop) for each phone and each pause."""
    scores = sound_scores(labeller, read_samples(row, labeller.rate))
    try:
        phones = aligned_phones(labeller, scores, row.text)
    except GrammarError:  # another script; broad groups are much the same in any language
        phones = free_phones(labeller, scores)
    stretches, reached = [], 0
    for phone in phones:
        first, stop = (min(round(time / FRAME_STEP), frames) for time in (phone.start, phone.end))
        stretches += [(SILENT, reached, first), (GROUP_OF[phone.label], first, stop)]
        reached = stop
    stretches.append((SILENT, reached, frames))
    return [
        (group, first, stop) for group, first, stop in stretches if stop - first >= (STATES if group == SILENT else 1)
    ]


def _group_hmm(pieces: Sequence[Floats], smoothing: Smoothing) -> Chain:
    """From an even cut. A piece with fewer frames than states is stretched."""
    pieces = [piece if len(piece) >= STATES else piece[np.arange(STATES) * len(piece) // STATES] for piece in pieces]
    parts = zip(*(np.array_split(piece, STATES) for piece in pieces), strict=True)
    start = Mixtures.from_kmeans([np.concatenate(part) for part in parts], COMPONENTS, smoothing.floor)
    chain = Chain.plain(start, float(np.mean([len(piece) for piece in pieces])) / STATES)
    tokens = [Token(piece, np.ones(len(piece), np.float32), 0, len(piece), 0, 0) for piece in pieces]
    for _ in range(ROUNDS):
        counts = Counts(chain, tokens)
        chain = Chain(smoothing.update(counts.statistics), counts.updated_transitions())
    return chain
