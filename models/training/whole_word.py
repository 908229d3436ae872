"""From a manifest to a whole-word model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from stentor.engine.arrays import Ints
from stentor.engine.decoder.topology import FILLER
from stentor.engine.errors import ManifestError, OptionsError
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSet
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.options import describe
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT
from stentor.engine.whole_word.style_fusion import free_evidence, word_evidence
from stentor.engine.whole_word.word_model import WordModel, WordStyleClassifier
from stentor.models.data.labels import check_no_stray_style, commands_of, distinct
from stentor.models.data.manifest import Manifest, Row, by_channel, select
from stentor.models.data.perturbation import perturbed
from stentor.models.data.tokens import Token, make_token, read_samples, row_error
from stentor.models.io.directed_file import directed
from stentor.models.progress import Progress, tracked
from stentor.models.training import phases
from stentor.models.training.background import style_fillers, train_filler, train_silence
from stentor.models.training.calibration import fit_fusion
from stentor.models.training.chains import Chain
from stentor.models.training.directed import Partitioned
from stentor.models.training.verification import train_verifier
from stentor.models.training_options import TrainingOptions

SHORTEST_RECORDING = 0.05  # seconds
FOLDS = 5
ENOUGH_TOKENS, FEWEST_COPIES, MOST_COPIES = 80, 1, 8  # perturbed copies of each recording make up for few
FRAMES_PER_GAUSSIAN = 220
MOST_MIXTURES = 6
FILLER_CROSSING = 0.02
FILLER_COST = 2.0  # nats a frame; without it the filler leads through a phrase's pauses, and ends the utterance


@dataclass(frozen=True, eq=False)
class _Word:
    chain: Chain  # what decodes
    channels: Mixtures  # for the style classifier
    held_out: list[Mixtures]  # the same, without each fold
    typical: Mixtures
    tokens: list[Token]
    paths: list[Ints]


def train(manifest: Manifest, progress: Progress | None = None, **fields: Any) -> WordModel:
    """Train on the rows whose split is `train` or absent. `fields` are TrainingOptions'; None means the default."""
    options = training_options(fields)
    rows = by_channel(select(manifest, "train", options.styles, options.speakers), options.channel)
    styles, stressed = style_names(rows, options)
    if options.method == "neutral":
        rows = select(rows, "train", [options.neutral]) if rows[0].style else rows
    commands, layout = commands_of(rows), FEATURE_SETS[options.features]

    by_word = _read_tokens(rows, commands, styles, options, progress)
    everything = [token for tokens in by_word for token in tokens]
    smoothing = phases.Smoothing.of(everything, layout)
    silence = train_silence(everything, options.rate, layout, smoothing)
    located = []
    for command, tokens in tracked(list(zip(commands, by_word, strict=True)), "Finding the words", progress):
        states = options.states or phases.state_count(tokens)
        if max(len(token.features) for token in tokens) < states:
            raise ManifestError(f"every recording of {command!r} is too short for {states} states")
        located.append(phases.locate(tokens, states, silence, smoothing))

    everything = [token for tokens, _ in located for token in tokens]
    silence = train_silence(everything, options.rate, layout, smoothing)
    filler = train_filler(everything, smoothing)
    components = options.mixtures or _component_count([paths for _, paths in located])
    words = [
        _train_word([token.trimmed() for token in tokens], paths, len(styles), components, filler, smoothing, options)
        for tokens, paths in tracked(located, "Training the words", progress)
    ]
    classifier, fillers = None, filler
    if len(styles) > 1:
        everything = [token for word in words for token in word.tokens]
        fillers, held_out = style_fillers(filler, everything, len(styles), FOLDS, smoothing)
        if options.method != "stress-directed":
            classifier = _train_style_classifier(words, held_out, layout, progress)
    model = WordModel(
        rate=options.rate,
        features=options.features,
        method=options.method,
        styles=styles,
        stressed=stressed,
        chosen_styles=options.styles,
        commands=commands,
        lengths=tuple(len(word.chain.transitions) for word in words),
        words=Mixtures.concatenate([word.chain.mixtures for word in words]),
        background=Mixtures.concatenate([silence, fillers]),
        log_transitions=np.concatenate(
            [_background_transitions(len(styles)), *(word.chain.log_transitions for word in words)], dtype="f4"
        ),
        classifier=classifier,
        verifier=train_verifier(located, options.rate, options.features),
        channel=word_key(options.channel),
    )
    if options.method != "stress-directed":
        return model
    return directed(
        model, Partitioned.of(rows, styles, options.rate, progress).classifier(options.classifier, progress)
    )


def training_options(fields: Mapping[str, object]) -> TrainingOptions:
    try:
        return TrainingOptions.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise OptionsError(describe(error, "training")) from None


def style_names(rows: Sequence[Row], options: TrainingOptions) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The channels' names, neutral first unless the caller gave an order, and the stressed ones among them."""
    unstyled = [row for row in rows if not row.style]
    if 0 < len(unstyled) < len(rows):
        raise ManifestError(f"{unstyled[0].place}: `style` is missing, though other rows have one")
    neutral = word_key(options.neutral)
    found = {word_key(style): style for style in distinct(row.style or options.neutral for row in rows)}
    by_style = word_key(options.channel) == "style"
    given = distinct(options.styles or ()) if by_style else ()
    order = map(word_key, given) if given else sorted(found, key=lambda key: key != neutral)
    named = [*(options.stressed or ()), *([options.neutral] if "neutral" in options.model_fields_set else [])]
    for style in named:
        if word_key(style) not in found:
            raise OptionsError(f"{style!r} is not one of the styles being trained: {', '.join(found.values())}")
    if options.method in ("neutral", "multi-style"):
        return (options.neutral if options.method == "neutral" else "any",), ()
    if options.method == "stress-directed" and len(found) < 2:
        raise ManifestError("the method `stress-directed` needs rows in two or more styles")
    if by_style and not given:
        check_no_stray_style(rows)
    if by_style and neutral not in found and options.stressed is None:
        raise ManifestError(
            f"no style is named 'neutral', so all speech would count as stressed: name the calm one of "
            f"{', '.join(found.values())} with --neutral, or the stressed ones with --stressed"
        )
    styles = tuple(found[key] for key in order)
    usual = found.keys() - {neutral} if by_style else set()
    stressed = usual if options.stressed is None else set(map(word_key, options.stressed))
    return styles, tuple(style for style in styles if word_key(style) in stressed)


def _read_tokens(
    rows: Sequence[Row],
    commands: Sequence[str],
    styles: Sequence[str],
    options: TrainingOptions,
    progress: Progress | None,
) -> list[list[Token]]:
    """Each command's tokens. A fold is some of the speakers or, with too few of them, one take of everything."""
    tokens: dict[str, list[Token]] = {word_key(command): [] for command in commands}
    channels = {word_key(style): channel for channel, style in enumerate(styles)}
    speakers = {speaker: index for index, speaker in enumerate(dict.fromkeys(row.speaker for row in rows))}
    takes, recordings = Counter[tuple[str, int]](), Counter(word_key(row.text) for row in rows)
    random = np.random.default_rng(0)
    for row in tracked(rows, "Reading audio", progress):
        word, channel = word_key(row.text), channels.get(word_key(row.style or ""), 0)
        fold = (speakers[row.speaker] if len(speakers) >= 3 else takes[word, channel]) % FOLDS
        takes[word, channel] += 1
        samples = read_samples(row, options.rate)
        if not samples.any():
            raise row_error(row, "the recording is silent")
        if len(samples) < SHORTEST_RECORDING * options.rate:
            raise row_error(row, "the recording is too short to hold a word")
        copies = np.clip(ENOUGH_TOKENS // recordings[word], FEWEST_COPIES, MOST_COPIES)
        for version in (samples, *(perturbed(samples, options.rate, random) for _ in range(copies))):
            tokens[word].append(make_token(version, options.rate, FEATURE_SETS[options.features], channel, fold))
    return list(tokens.values())


def _component_count(paths_by_word: Sequence[Sequence[Ints]]) -> int:
    frames_per_state = np.median([sum(map(len, paths)) / (paths[0][-1] + 1) for paths in paths_by_word])
    return int(np.clip(frames_per_state // FRAMES_PER_GAUSSIAN, 1, MOST_MIXTURES))


def _train_word(
    tokens: list[Token],
    paths: list[Ints],
    channels: int,
    components: int,
    filler: Mixtures,
    smoothing: phases.Smoothing,
    options: TrainingOptions,
) -> _Word:
    pooled, kept = phases.train_pooled(tokens, paths, components, filler, smoothing)
    typical = phases.typical_states(tokens, paths, len(pooled.transitions), smoothing)
    if channels == 1:
        return _Word(pooled, pooled.mixtures, [], typical, tokens, paths)
    chains, held_out = phases.phase_one(pooled, kept, channels, FOLDS, smoothing)
    chain = phases.phase_two(chains, kept) if options.method == "n-channel" else Chain.side_by_side(chains, 0)
    judging = chain.mixtures
    if options.method == "n-channel" and options.phase != "2":
        chain = phases.phase_three(chain, pooled, kept, smoothing)
    return _Word(chain, chain.mixtures if options.phase == "3" else judging, held_out, typical, tokens, paths)


def _train_style_classifier(
    words: Sequence[_Word], fillers: Sequence[Mixtures], layout: FeatureSet, progress: Progress | None
) -> WordStyleClassifier:
    free, matched = [], []
    for word in tracked(words, "Weighing the styles", progress):
        for token, path in zip(word.tokens, word.paths, strict=True):
            free.append(free_evidence(token.features, layout, fillers[token.fold].score(token.features)))
            matched.append(
                word_evidence(free[-1], token.features, layout, path, word.held_out[token.fold], word.typical)
            )
    styles, folds = np.array([(token.channel, token.fold) for word in words for token in word.tokens], np.int32).T
    return WordStyleClassifier(
        layout,
        Mixtures.concatenate([word.channels for word in words]),
        Mixtures.concatenate([word.typical for word in words]),
        *(fit_fusion(evidence, styles, folds) for evidence in tracked([matched, free], "Calibrating", progress)),
    )


def _background_transitions(channels: int) -> np.typing.NDArray[np.float64]:
    """Silence has no style, so what follows it may start in any channel."""
    transitions = np.zeros((FIRST_WORD_UNIT, 2, channels, channels))
    transitions[FILLER] = np.log((1 - FILLER_CROSSING) * np.eye(channels) + FILLER_CROSSING / channels)
    transitions[FILLER] -= FILLER_COST
    return transitions
