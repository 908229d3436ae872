"""Error rates of words towers on validation speakers.

Figures are percentages of errors. A `rhyme` is a monosyllable before a pause, said after up to two known words, and
it must beat every dictionary word that differs from it in one phone.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import scipy.signal
import torch
import typer
from torch import Tensor
from torch.nn import functional

from stentor.engine.arrays import Floats, Ints
from stentor.engine.kernels.jit import kernel
from stentor.engine.text.lexicon import PHONES, VOWELS
from stentor.models.recipe.data.pack import RATE, Clip, Samples, Word, read_folder
from stentor.models.recipe.networks.speaker_changes import LONG_WINDOW, SpeakerChanges
from stentor.models.recipe.networks.tower import FRAMES_PER_STEP, HOP, WINDOW, FrontEnd, Tower, load_tower, to_steps
from stentor.models.recipe.words.batches import PAUSE, PHONE_IDS

STEP = FRAMES_PER_STEP * HOP
TAIL = 10 * STEP  # the digital silence that ends a stream
BLANK_PENALTIES = (0.0, 1.0, 2.0)
DIGITS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}


class Trial(NamedTuple):
    samples: Floats
    words: Sequence[Word]  # timed from the start of `samples`
    choices: list[Ints]  # the right phones first


@kernel
def best_path(scores: Floats, phones: Ints) -> float:
    """The score of the best CTC path that spells `phones`."""
    best = np.full(2 * len(phones) + 1, -np.inf)
    best[0] = 0
    for row in scores:
        for state in range(len(best) - 1, -1, -1):
            came = best[state] if state == 0 else max(best[state], best[state - 1])
            if state % 2 and state > 1 and phones[state // 2] != phones[state // 2 - 1]:
                came = max(came, best[state - 2])
            best[state] = came + row[phones[state // 2] if state % 2 else 0]
    return float(max(best[-1], best[-2]))


def _ids(*pronunciations: str) -> Ints:
    return np.array([PHONE_IDS[phone] for phones in pronunciations for phone in phones.split()], np.int32)


def _cut(audio: Samples, clip: Clip, words: Sequence[Word], before: int, after: int, choices: list[Ints]) -> Trial:
    start, end = max(words[0].start - before, 0), min(words[-1].end + after, clip.length)
    moved = [word._replace(start=word.start - start, end=word.end - start) for word in words]
    return Trial(audio[clip.start + start : clip.start + end].astype(np.float32), moved, choices)


def commands(audio: Samples, clips: list[Clip], margin: int) -> Iterator[Trial]:
    vocabulary = sorted({(clip.words[0].text, clip.words[0].phones) for clip in clips})
    for clip in clips:
        competitors = [_ids(phones) for text, phones in vocabulary if text != clip.words[0].text]
        yield _cut(audio, clip, clip.words, margin, margin, [_ids(clip.words[0].phones), *competitors])


def rhymes(audio: Samples, clips: list[Clip], syllables: set[str], carrier: int = 2) -> Iterator[Trial]:
    for clip in clips:
        for i, word in enumerate(clip.words):
            words = clip.words[max(i - carrier, 0) : i + 1]
            paused = i + 1 == len(clip.words) or clip.words[i + 1].start - word.end > PAUSE
            if paused and word.phones in syllables and all(w.phones for w in words):
                phones = word.phones.split()
                near = {" ".join([*phones[:j], p, *phones[j + 1 :]]) for j in range(len(phones)) for p in PHONES}
                endings = [word.phones, *sorted(near & syllables - {word.phones})]
                yield _cut(audio, clip, words, 0, PAUSE, [_ids(*(w.phones for w in words[:-1]), e) for e in endings])


def _at_8k(trial: Trial) -> Trial:
    return trial._replace(samples=scipy.signal.resample(scipy.signal.decimate(trial.samples, 2), len(trial.samples)))


def _in_noise(trial: Trial, noise: Floats, rng: random.Random) -> Trial:
    """At 6 dB, by mean energy."""
    start = rng.randrange(len(noise) - len(trial.samples))
    excerpt = noise[start : start + len(trial.samples)]
    return trial._replace(samples=trial.samples + excerpt * trial.samples.std() / (2 * excerpt.std() + 1))


class Validation:
    def __init__(self, clips: list[Clip], audio: Samples, most: int, unseen: Sequence[str]) -> None:
        """`unseen` names corpora that the towers never trained on, so that all their speakers count."""
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._device, self._front, self._speaker = device, FrontEnd().to(device), SpeakerChanges().to(device)
        spoken = {word.phones for clip in clips if clip.corpus != "synthetic" for word in clip.words}
        syllables = {phones for phones in spoken if sum(phone in VOWELS for phone in phones.split()) == 1}
        corpus: dict[str, list[Clip]] = defaultdict(list)
        for clip in clips:
            if clip.held_out or clip.corpus in unseen:
                corpus[clip.corpus].append(clip)
        rng = random.Random(0)

        def some(trials: Iterator[Trial]) -> list[Trial]:
            listed = list(trials)
            return rng.sample(listed, min(most, len(listed)))

        noise = np.concatenate([audio[c.start : c.start + c.length] for c in corpus["esc10"]]).astype(np.float32)
        digits = [clip for clip in corpus["speech_commands"] if clip.words[0].text in DIGITS]
        stressed = [clip for clip in corpus["crema"] if clip.style in ("angry", "fearful")]
        isolated = [clip for clip in corpus["shtooka"] if len(clip.words) == 1]
        read = some(rhymes(audio, corpus["librispeech"], syllables))
        tests: dict[str, tuple[list[Trial], Callable[[Tensor], Tensor]]] = {
            "commands": (some(commands(audio, corpus["speech_commands"], RATE)), self._front),
            "tight 8 kHz digits": ([_at_8k(trial) for trial in some(commands(audio, digits, 0))], self._front),
            "rhymes": (read, self._front),
            "rhymes, cut out": (some(rhymes(audio, corpus["librispeech"], syllables, carrier=0)), self._front),
            "rhymes, pitch x1.7": (read, self._raised),
            "rhymes in noise": ([_in_noise(trial, noise, rng) for trial in read], self._front),
            "rhymes, isolated": (some(rhymes(audio, isolated, syllables)), self._front),
            "rhymes, spelling": (some(rhymes(audio, corpus["an4"], syllables)), self._front),
            "rhymes, learners": (some(rhymes(audio, corpus["speechocean"], syllables)), self._front),
            "rhymes, stressed": (some(rhymes(audio, stressed, syllables)), self._front),
        }
        self._tests = {name: (trials, self._inputs(trials, front)) for name, (trials, front) in tests.items() if trials}

    def _raised(self, samples: Tensor) -> Tensor:
        margin = (LONG_WINDOW - WINDOW) // 2
        windows = functional.pad(samples, (WINDOW - HOP + margin, margin)).unfold(-1, LONG_WINDOW, HOP)
        ratio = torch.full((len(samples), 1, 1), 1.7, device=self._device)
        return to_steps(self._speaker.repitch(windows, self._speaker.power(windows), ratio) @ self._front.weights)

    def _inputs(self, trials: list[Trial], front: Callable[[Tensor], Tensor]) -> list[Tensor]:
        torch.manual_seed(0)
        padded = (np.pad(trial.samples, (0, TAIL)).astype(np.float32) / 32768 for trial in trials)
        return [front(torch.from_numpy(samples)[None].to(self._device))[0] for samples in padded]

    def _outputs(self, tower: Tower, inputs: list[Tensor]) -> list[Floats]:
        outputs: list[Floats] = []
        for first in range(0, len(inputs), 64):
            group = inputs[first : first + 64]
            results = tower(torch.nn.utils.rnn.pad_sequence(group, batch_first=True)).cpu().numpy()
            outputs += [result[tower.delay : len(steps)] for result, steps in zip(results, group, strict=True)]
        return outputs

    @torch.no_grad()
    def report(self, tower: Tower) -> Iterator[str]:
        yield f"{'blank penalty':28}" + "".join(f"{penalty:7.1f}" for penalty in BLANK_PENALTIES)
        for name, (trials, inputs) in self._tests.items():
            outputs = self._outputs(tower.to(self._device), inputs)
            rates = [np.mean([_wrong(*pair, p) for pair in zip(trials, outputs, strict=True)]) for p in BLANK_PENALTIES]
            yield f"{name:22}{len(trials):6}" + "".join(f"{100 * rate:7.1f}" for rate in rates)
            if name == "commands":
                lags = np.median([_lags(*pair) for pair in zip(trials, outputs, strict=True)], axis=0)
                yield "  median ms after a word's start, end: spikes {:.0f}, {:.0f}; speech {:.0f}, {:.0f}".format(
                    *lags
                )


def _wrong(trial: Trial, outputs: Floats, blank_penalty: float) -> bool:
    scores = outputs[:, :-1].copy()  # normalising would add the same amount to every path
    scores[:, 0] -= blank_penalty
    return bool(np.argmax([best_path(scores, phones) for phones in trial.choices]))


def _lags(trial: Trial, outputs: Floats) -> list[float]:
    """From the aligner's word edges to the outer edges of the first and last steps with a spike, and with speech."""
    lags = []
    for active in (outputs[:, :-1].argmax(1) > 0, outputs[:, -1] > 0):
        first, end = int(active.argmax()), len(active) - int(active[::-1].argmax())
        lags += [first * STEP - trial.words[0].start, end * STEP - trial.words[-1].end]
    return [1000 * lag / RATE for lag in lags]


def validate(
    packs: Path,
    towers: list[Path],
    most: Annotated[int, typer.Option(help="Trials in each test.")] = 2000,
    unseen: Annotated[list[str] | None, typer.Option(help="A corpus that was left out of training.")] = None,
) -> None:
    """Score words towers on validation speakers."""
    validation = Validation(*read_folder(packs, ["esc10"]), most, unseen or ())
    for path in towers:
        print(path, *validation.report(load_tower(path)), sep="\n", flush=True)
