"""What channels gain, on validation speakers.

The first pass's networks are searched with one channel, with untrained channels and with the model's own. If the style
tower trained on every actor, the figures for acted speech are optimistic; the calm corpora's speakers are new to it.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.decoder.second_pass import Rescoring, search_again
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.recognizer import Recognizer
from stentor.models.data.manifest import Row
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.data.conditions import noisy
from stentor.models.recipe.data.pack import RATE, Clip, Samples, read_corpora, samples_of
from stentor.models.recipe.voice.channels import frames_of
from stentor.models.recipe.voice.corpora import STRESSED, trimmed
from stentor.models.recipe.voice.report import CALM, delays
from stentor.models.recipe.words.lexicon import edit_distance

ACTED, READING, LEARNERS = "crema", "librispeech", "speechocean"
CLIPS = {ACTED: 600, READING: 100, LEARNERS: 200, "an4": 150, "speech_commands": 400}
MOST_PACKS = 10  # of each corpus
LONGEST = 15 * RATE
ONE, UNTRAINED, TRAINED = "one channel", "untrained", "trained"

Outcome = tuple[str, float]  # a figure's name, and one measurement


def measure_channels(packs: Path, model: Path) -> None:
    """Prints each figure's mean, or its median if it is in seconds, for each kind of lattice."""
    trained = read_phone_model(model)
    head = trained.style_classifier
    one = replace(
        trained, style_classifier=StyleHead(head.names[:1], (), head.weight[:1], head.bias[:1]), channels=None
    )
    models = {ONE: one, UNTRAINED: replace(trained, channels=None), TRAINED: trained}
    clips, audio = read_corpora(packs, list(CLIPS), MOST_PACKS)
    unheard = [clip for clip in random.Random(0).sample(clips, len(clips)) if clip.held_out and clip.length < LONGEST]
    chosen = [c for corpus, most in CLIPS.items() for c in [c for c in unheard if c.corpus == corpus][:most]]
    actors = [clip for clip in clips if clip.corpus == ACTED]
    rows = [Row(Audio(samples_of(c, audio), RATE), "", c.style, c.speaker) for c in actors if c.held_out]

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for kind, (name, value) in searches(models, chosen, audio):
        figures[name][kind].append(value)
    for kind in (UNTRAINED, TRAINED):
        timed = ((name, seconds) for name, _, seconds in delays(models[kind], rows))
        for name, value in (*traces(models[kind], chosen, audio), *alerts(models[kind], actors, audio), *timed):
            figures[name][kind].append(value)
    print(f"{'':64}{''.join(f'{kind:>12}' for kind in models)}{'count':>8}")
    for name, values in sorted(figures.items()):
        average, form = (np.median, "12.2f") if name.startswith("seconds") else (np.mean, "12.2%")
        cells = (format(average(values[kind]), form) if values[kind] else " " * 12 for kind in models)
        print(f"{name:64}{''.join(cells)}{len(values[TRAINED]):8}")


def searches(models: Mapping[str, PhoneModel], clips: Sequence[Clip], audio: Samples) -> Iterator[tuple[str, Outcome]]:
    """Any sequence of all the clips' words is allowed, and nothing is rejected. Acted clips are heard in noise too."""
    spelled = [clip for clip in clips if clip.words and all(word.phones for word in clip.words)]
    names = {word.phones: word.text for clip in spelled for word in clip.words}  # what sounds the same is one word
    vocabulary = tuple(dict.fromkeys(names.values()))
    spaces = {kind: Recognizer(replace(m, commands=vocabulary)).configuration.space for kind, m in models.items()}
    for clip in spelled:
        said, plain = [names[word.phones] for word in clip.words], samples_of(clip, audio)
        versions = {clip.corpus: plain} | ({f"{ACTED} in noise": noisy(plain, "")} if clip.style else {})
        for name, samples in versions.items():
            segment = Segment(0, frames_of(models[TRAINED], np.pad(samples, RATE // 5)))
            for kind, model in models.items():
                decoding = search_again(spaces[kind], Rescoring(segment, model.acoustics.unit_scores), 0)
                errors = edit_distance(decoding.match.text.split() if decoding.match else [], said)
                yield from ((kind, (f"word errors, {name}", errors / len(said))) for _ in said)
                if clip.style and (best := decoding.best):
                    truth = models[TRAINED].styles.index(clip.style)
                    named = models[TRAINED].style_classifier.probabilities(best).argmax()
                    yield kind, (f"style right by the utterance's scores, {name}", named == truth)
                    if kind != ONE:
                        visits = best.channels[best.speech]
                        yield kind, (f"style right by occupancy, {name}", np.bincount(visits).argmax() == truth)
                        yield from ((kind, (f"search's frames in the right style, {name}", c == truth)) for c in visits)


def traces(model: PhoneModel, clips: Sequence[Clip], audio: Samples) -> Iterator[Outcome]:
    recognizer = Recognizer(model, trace=True)
    for clip in clips:
        result = recognizer.recognize(Audio(samples_of(clip, audio), RATE))
        path, levels = np.array(result["trace"]["path"]), np.array(result["trace"]["level"])
        times = (np.arange(len(path)) + 0.5) * recognizer.frame_step
        for heard in result["utterances"]:
            own = (path >= 0) & (times > heard["start"]) & (times < heard["end"])
            if heard["stress"] and own.any():
                level = heard["stress"]["level"]
                yield f"trace's mean level, off the utterance's by, {clip.corpus}", abs(levels[own].mean() - level)
                if not clip.style:
                    yield f"utterances with a level of 0.5 or more, {clip.corpus}", level >= 0.5
        if clip.style:
            truth = model.styles.index(clip.style)
            yield from ((f"trace's frames in the right style, {clip.corpus}", c == truth) for c in path[path >= 0])
        elif clip.corpus in (READING, LEARNERS):
            yield f"alerts, {clip.corpus}", bool(result["alerts"])


def alerts(model: PhoneModel, clips: Sequence[Clip], audio: Samples) -> Iterator[Outcome]:
    """Three speeches by each actor in each style, of four sentences with short pauses. Too few are held out."""
    recognizer, sentences = Recognizer(model), defaultdict[tuple[str, str], list[Clip]](list)
    for clip in clips:
        if clip.style in (CALM, *STRESSED):
            sentences[clip.speaker, clip.style].append(clip)
    for (_, style), own in sentences.items():
        for first in range(min(3, len(own))):
            speech = _speech([samples_of(clip, audio) for clip in own[first:12:3]])
            yield f"alerts, {style} speeches", bool(recognizer.recognize(Audio(speech, RATE))["alerts"])


def _speech(sentences: Sequence[Floats]) -> Floats:
    """At one loudness, over a faint noise floor."""
    parts = [np.pad(0.05 * part / part.std(), (0, RATE // 2)) for part in map(trimmed, sentences)]
    joined = np.concatenate([np.zeros(RATE), *parts])
    return np.asarray(joined + np.random.default_rng(0).normal(0, 1e-4, len(joined)), np.float32)
