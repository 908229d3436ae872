"""Builds the lexicon of `en`: CMUdict, and a letter-to-sound model trained on it.

CMUdict is Carnegie Mellon University's pronouncing dictionary (BSD licence; see NOTICE). By default it is read from
the `pocketsphinx` package, whose copy has no stress marks.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray
from safetensors.numpy import save_file

from stentor.engine.arrays import Doubles
from stentor.engine.kernels.jit import kernel
from stentor.engine.text.letter_to_sound import COST_UNIT, NO_PHONE, ORDER, Bytes, LetterToSound
from stentor.engine.text.lexicon import PHONES, Dictionary, Lexicon, Phones, parse_arpabet

Entries = Mapping[str, Sequence[Phones]]
Longs = NDArray[np.int64]

ALIGNMENT_ROUNDS = 5
MAX_GRAPHONES = 255  # so that a graphone, and a count of them, fits a byte
MAX_NGRAMS = 500_000  # at four bytes each
HELD_OUT_SHARE = 20
_SILENT = len(PHONES)


def read_cmudict(path: Path | None = None) -> Entries:
    if path is None:
        from pocketsphinx import get_model_path

        path = Path(get_model_path("en-us/cmudict-en-us.dict"))
    entries = defaultdict[str, list[Phones]](list)
    for line in path.read_text("utf-8").splitlines():
        word, text = line.partition("#")[0].split(maxsplit=1)
        word = word.partition("(")[0]  # later pronunciations are numbered: read(2)
        if (phones := parse_arpabet(text, word)) not in entries[word]:
            entries[word].append(phones)
    return dict(entries)


def train_letter_to_sound(entries: Entries) -> LetterToSound:
    pairs = [
        (np.frombuffer(word.encode(), np.uint8), np.array(phones, np.uint8))
        for word, variants in entries.items()
        if re.fullmatch("[a-z']+", word)
        for phones in variants
    ]
    words = _aligned(pairs)
    codes, counts = np.unique(np.concatenate(words), return_counts=True)
    codes = np.insert(np.sort(codes[np.argsort(-counts, kind="stable")[: MAX_GRAPHONES - 1]]), 0, 0)
    numbers = np.full(128 * (_SILENT + 1) ** 2, -1)
    numbers[codes] = np.arange(len(codes))
    sequences = [np.pad(numbers[word[::-1]], 1) for word in words if numbers[word].min() > 0]
    graphones = np.column_stack(np.unravel_index(codes, (128, _SILENT + 1, _SILENT + 1))).astype(np.uint8)
    graphones[:, 1:][graphones[:, 1:] == _SILENT] = NO_PHONE
    return LetterToSound(graphones, _ngram_tree(sequences))


def _aligned(pairs: Sequence[tuple[Bytes, Bytes]]) -> list[Longs]:
    """Viterbi training of P(phones | letter), begun from the words that have one phone for each letter.

    Returns each word as flat indices into [letter, first phone, second phone].
    """
    even = [pair for pair in pairs if len(pair[0]) == len(pair[1])]
    singles = np.full((128, _SILENT), 0.01)
    np.add.at(singles, tuple(np.concatenate(column) for column in zip(*even, strict=True)), 1)
    singles /= singles.sum(axis=1, keepdims=True)
    chances = np.full((128, _SILENT + 1, _SILENT + 1), 0.05)
    chances[:, :-1, :-1] = 0.001 * (singles[:, :, None] + singles[:, None, :])
    chances[:, :-1, -1] = singles
    for _ in range(ALIGNMENT_ROUNDS):
        costs = -np.log(chances / chances.sum(axis=(1, 2), keepdims=True))
        words = [_align(letters, phones, costs) for letters, phones in pairs if len(phones) <= 2 * len(letters)]
        chances = np.bincount(np.concatenate(words), minlength=chances.size).reshape(chances.shape) + 0.01
    return words


@kernel
def _align(letters: Bytes, phones: Bytes, costs: Doubles) -> Longs:
    best = np.full((len(letters) + 1, len(phones) + 1), np.inf)
    taken, codes = np.zeros(best.shape, np.int64), np.zeros(best.shape, np.int64)
    best[0, 0] = 0.0
    for i in range(len(letters)):
        for j in range(len(phones) + 1):
            for count in range(min(2, len(phones) - j) + 1):
                first, second = int(phones[j]) if count else _SILENT, int(phones[j + 1]) if count == 2 else _SILENT
                cost = best[i, j] + costs[letters[i], first, second]
                if cost < best[i + 1, j + count] - 1e-9:  # the margin makes doubled letters always split alike
                    best[i + 1, j + count], taken[i + 1, j + count] = cost, count
                    codes[i + 1, j + count] = (letters[i] * (_SILENT + 1) + first) * (_SILENT + 1) + second
    word, j = np.zeros(len(letters), np.int64), len(phones)
    for i in range(len(letters), 0, -1):
        word[i - 1] = codes[i, j]
        j -= taken[i, j]
    return word


def _ngram_tree(sequences: Sequence[Longs]) -> Bytes:
    """Interpolated modified Kneser-Ney, pruned to MAX_NGRAMS, in the layout of `LetterToSound.ngrams`."""
    labels, parents, suffixes, counts, levels = _count_ngrams(sequences)
    # An n-gram counts once for each graphone that it follows; the longest, and those that begin a word, follow none.
    followed = np.bincount(suffixes, minlength=len(counts))
    weights = np.where(followed > 0, followed, counts).astype(np.float64)
    totals = np.bincount(parents[1:], weights[1:], len(counts))
    for level in levels[1:]:
        weights[level] -= _discounts(weights[level])

    def smoothed(kept: NDArray[np.bool_]) -> tuple[Doubles, Doubles]:
        own = np.where(kept, weights / totals[parents], 0)
        spare, chances = 1 - np.bincount(parents[1:], own[1:], len(own)), np.zeros(len(own))
        for level in levels:
            chances[level] = own[level] + spare[parents[level]] * chances[suffixes[level]]
        return chances, np.asarray(spare, np.float64)

    chances, _ = smoothed(np.ones(len(counts), np.bool_))
    worth = np.full(len(counts), np.inf)
    longer = slice(levels[1].start, None)
    worth[longer] = counts[longer] * np.log(chances[longer] / chances[suffixes[longer]])
    for level in levels[:0:-1]:  # an n-gram needs its history and its backed-off form
        np.maximum.at(worth, parents[level], worth[level])
        np.maximum.at(worth, suffixes[level], worth[level])
    kept = worth > (np.sort(worth)[-MAX_NGRAMS] if len(worth) > MAX_NGRAMS else -np.inf)
    chances, spare = smoothed(kept)
    costs = np.rint(np.clip(-np.log(np.maximum([chances, spare], 1e-30)) / COST_UNIT, 0, 255))
    children = np.bincount(parents[1:][kept[1:]], minlength=len(kept))
    return np.ascontiguousarray(np.vstack((labels, costs, children))[:, kept], np.uint8)


def _count_ngrams(sequences: Sequence[Longs]) -> tuple[Longs, Longs, Longs, Longs, list[slice]]:
    """For each n-gram, breadth first: its last graphone, itself without its last and without its first, its count."""
    stream, places = np.concatenate(sequences), np.concatenate([np.arange(len(word)) for word in sequences])
    columns, levels = [np.zeros((4, 1), np.int64)], list[slice]()
    ending_at = np.zeros(len(stream), np.int64)  # the n-gram of the length in hand that ends at each place
    for length in range(1, ORDER + 1):
        ends = np.flatnonzero(places >= length - 1)
        keys, examples, numbers, counts = np.unique(ending_at[ends - 1] * 256 + stream[ends], True, True, True)
        columns.append(np.array([keys % 256, keys // 256, ending_at[ends[examples]], counts]))
        first = levels[-1].stop if levels else 1
        levels.append(slice(first, first + len(keys)))
        ending_at[ends] = first + numbers
    labels, parents, suffixes, counts = np.hstack(columns)
    return labels, parents, suffixes, counts, levels


def _discounts(counts: Doubles) -> Doubles:
    """Chen and Goodman's, for counts of one, two and more."""
    how_many = np.array([np.sum(counts == count) + 1 for count in (1, 2, 3, 4)])
    base, steps = how_many[0] / (how_many[0] + 2 * how_many[1]), np.arange(1, 4)
    table = np.clip(steps - (steps + 1) * base * how_many[1:] / how_many[:-1], 0.1, steps - 0.01)
    return np.asarray(table[np.minimum(counts, 3).astype(np.int64) - 1])


def error_rates(model: LetterToSound, entries: Entries) -> dict[str, float]:
    """A guess is right if it is any of the word's pronunciations; phones are counted against the nearest."""
    tally = Counter[str]()
    for word, truths in entries.items():
        guesses = model.guesses(word) or [()]
        edits, length = min((edit_distance(guesses[0], truth), len(truth)) for truth in truths)
        tally.update(wrong=edits > 0, missed=not set(guesses) & set(truths), edits=edits, phones=length)
        tally.update(guesses=len(guesses))
    return {
        "words": len(entries),
        "word error": tally["wrong"] / len(entries),
        "phone error": tally["edits"] / tally["phones"],
        "word error of all guesses": tally["missed"] / len(entries),
        "guesses a word": tally["guesses"] / len(entries),
    }


def edit_distance(guess: Sequence[object], truth: Sequence[object]) -> int:
    row = list(range(len(truth) + 1))
    for phone in guess:
        above, row = row, [row[0] + 1]
        for j, wanted in enumerate(truth):
            row.append(min(above[j] + (phone != wanted), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def build_lexicon(
    out: Path,
    cmudict: Annotated[Path | None, typer.Option(help="Default: the copy in the pocketsphinx package.")] = None,
    measure: Annotated[bool, typer.Option(help="First train without one word in twenty, and test on those.")] = False,
) -> None:
    """Build the lexicon: CMUdict, and a letter-to-sound model trained on it."""
    entries = read_cmudict(cmudict)
    if measure:
        plain = [word for word in entries if re.fullmatch("[a-z']+", word)]
        held_out = {word: entries[word] for word in plain if zlib.crc32(word.encode()) % HELD_OUT_SHARE == 0}
        model = train_letter_to_sound({word: entries[word] for word in plain if word not in held_out})
        for name, figure in error_rates(model, held_out).items():
            print(f"{name}: {figure:.4g}")
    save_file(Lexicon(Dictionary.of(entries), train_letter_to_sound(entries)).to_tensors(), out)
