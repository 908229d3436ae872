"""What the engine asks of a model: a few small parts. Whole-word and phone models both fit these seams."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Final, NamedTuple, Protocol

from stentor.engine.arrays import Doubles, Flags, Floats, Records
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment, Voice
from stentor.engine.decoder.second_pass import Rescoring
from stentor.engine.decoder.topology import Topology
from stentor.engine.events import Word

# Entered around each few milliseconds of a long computation. A server makes it wait there for more urgent work.
Turn = Callable[[], AbstractContextManager[object]]

SPEAKER_CONTEXT: Final = 1.5  # seconds


class Scores(NamedTuple):
    units: Floats  # [frames, units, channels] log scores; the search sees nothing else
    frames: Records  # whatever the model's other parts will want of each frame, in named fields


class Scorer(Protocol):
    """One stream's acoustic state. Output frame i describes the audio from i * frame_step, however late it comes."""

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        """Score the next samples, given the `MelSpectrum` rows that they completed (perhaps none)."""

    def hear_speakers(self, latest: Records) -> None:
        """Until this is called, frames may lack what only speakers and voices need. The `latest` get it in place.

        Those within SPEAKER_CONTEXT of the first are right only if it began the stream.
        """


class AcousticModel(Protocol):
    @property
    def frame_step(self) -> float: ...

    @property
    def lookahead(self) -> float:
        """Seconds of further audio that the scorer needs before it yields a frame."""

    @property
    def topology(self) -> Topology: ...

    def scorer(self) -> Scorer: ...

    def unit_scores(self, frames: Records) -> Floats:
        """`Scores.units` again, from `Scores.frames`."""

    def is_articulate(self, frames: Records) -> bool:
        """False if these frames, though taken for speech, hold none of its sounds clearly."""

    def syllables(self, frames: Records) -> int | None:
        """How many were said in these frames, if the model knows a vowel when it hears one."""


class Lexicon(Protocol):
    def tokens(self, phrase: str) -> list[str]:
        """A typed phrase cut into the pieces that `pronunciations` takes; joined by spaces, they give it back."""

    def pronunciations(self, token: str, given: Sequence[str] = ()) -> Sequence[tuple[int, ...]]:
        """The unit sequences that say `token`. Those `given`, in ARPAbet, replace them. Raises GrammarError."""


class Thresholds(NamedTuple):
    """The default confidences under which a hypothesis is rejected."""

    phrases: float
    commands: float  # any sequence of the model's own, which other speech fits more easily
    keywords: float  # running speech offers a keyword far more chances to be wrong
    cried_keywords: float  # said under stress


class ConfidenceModel(Protocol):
    @property
    def thresholds(self) -> Thresholds: ...

    def is_speech(self, hypothesis: Hypothesis) -> bool:
        """False for a stretch that is to yield no utterance at all."""

    def __call__(self, hypothesis: Hypothesis) -> tuple[float, Sequence[float]]:
        """The probability that the whole text is right, and that each word is."""


class StyleClassifier(Protocol):
    def probabilities(self, hypothesis: Hypothesis, baseline: Floats | None = None) -> Doubles:
        """Calibrated, one for each style."""


class SecondPass(Protocol):
    """Other scores for an utterance that has ended. It may take many milliseconds."""

    @property
    def needs_samples(self) -> bool: ...

    def is_wanted(self, decoding: Decoding) -> bool: ...

    def rescore(self, decoding: Decoding) -> Rescoring: ...


class TimedWord(NamedTuple):
    word: str
    first: float  # in frames of the stream
    stop: float
    confidence: float

    @property
    def middle(self) -> float:
        return (self.first + self.stop) / 2


class Transcriber(Protocol):
    """Whatever was said, with no grammar. It may take hundreds of milliseconds."""

    def load(self) -> None:
        """Reads its weights, and may download them first. Raises ModelError."""

    def warm_up(self) -> None:
        """Compiles its kernels, without its weights."""

    def __call__(self, segment: Segment, expected: Sequence[Word], turn: Turn) -> Sequence[TimedWord]:
        """It favours the `expected` words, as far as each is sure."""


class SpeakerScorer(Protocol):
    """A fixed list of enrolled voices, prepared for comparison. It is immutable and shared between streams."""

    def compare(self, hypothesis: Hypothesis, voice: Voice | None = None) -> tuple[Floats, float]:
        """A finite score for each voice, and the probability that the best one is the speaker.

        Under one half, the speaker is reported as a stranger. With its `voice`, all that it has said counts.
        """

    def baseline(self, voice: int) -> Floats | None:
        """What a `StyleClassifier` may take as this voice's own calm."""


class Diarizer(Protocol):
    """One stream's voices."""

    def statistics(self, frames: Records) -> Floats:
        """A row for each frame: all that the other methods need of it."""

    def change(self, statistics: Floats, is_open: Flags) -> int | None:
        """The open row at which another person most clearly takes over, if one does."""

    def label(self, statistics: Floats) -> Voice | None:
        """Give an utterance to a voice, old or new. None if there is too little of it to tell."""

    def guess(self, statistics: Floats) -> Voice | None:
        """What `label` would give an utterance so far. Nothing is remembered."""


class SpeakerModel(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever stored voiceprints would stop being valid."""

    @property
    def rate(self) -> int: ...

    @property
    def needs_spectrum(self) -> bool: ...

    def voiceprint(self, clips: Sequence[Floats]) -> Floats:
        """A flat vector from whole clips' `MelSpectrum` rows. Raises AudioError if they hold too little speech."""

    def scorer(self, voiceprints: Sequence[Floats]) -> SpeakerScorer: ...

    def outsider(self, kept: Sequence[Floats], added: Sequence[Floats]) -> int | None:
        """The place of an `added` clip that clearly holds another person than the rest, if this model can tell."""


class Model(Protocol):
    """What a model is for, and its parts. Immutable, hashable by identity, and shared by every stream."""

    @property
    def rate(self) -> int:
        """8000 or 16000."""

    @property
    def styles(self) -> tuple[str, ...]:
        """The channels' names."""

    @property
    def stressed(self) -> tuple[str, ...]: ...

    @property
    def commands(self) -> tuple[str, ...]:
        """What is heard, in any sequence, when the caller gives no phrases."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences for every result, if the model is less than was asked for."""

    @property
    def acoustics(self) -> AcousticModel: ...

    @property
    def lexicon(self) -> Lexicon: ...

    @property
    def confidence(self) -> ConfidenceModel: ...

    @property
    def style_classifier(self) -> StyleClassifier | None:
        """None in a model that cannot tell styles apart."""

    @property
    def second_pass(self) -> SecondPass | None: ...

    @property
    def transcriber(self) -> Transcriber | None: ...

    @property
    def speakers(self) -> SpeakerModel:
        """The speaker model that measures best with this model."""

    def diarizer(self) -> Diarizer | None:
        """None in a model that cannot tell strangers apart."""
