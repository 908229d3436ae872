"""The engine's front door."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stentor.engine.audio.files import Audio, Source, read_blocks
from stentor.engine.audio.raw import Encoding
from stentor.engine.decoder.compiled_grammar import language_for
from stentor.engine.errors import NotFoundError
from stentor.engine.events import Result
from stentor.engine.model import Model, SpeakerModel
from stentor.engine.options import Options, SpeakerMethod
from stentor.engine.reporter import Setup
from stentor.engine.speakers.roster import Roster
from stentor.engine.speakers.speaker_hmm import HmmSpeakers
from stentor.engine.stream import Stream
from stentor.engine.transcript import Transcript, result_of

Progress = Callable[[float], None]


class Recognizer:
    """A model with its phrases and speakers. It is immutable: any number of streams and threads can share it.

    Options come as an `Options`, as keywords, or both: `Recognizer(model, phrases=["turn left", "turn right"])`.
    """

    def __init__(
        self, model: Model, options: Options | None = None, roster: Roster | None = None, **fields: Any
    ) -> None:
        if options is None or fields:
            options = Options.parse((options.model_dump(exclude_unset=True) if options else {}) | fields)
        if options.speakers is not None:
            if options.speakers and roster is None:
                raise NotFoundError(f"no speaker is enrolled as {options.speakers[0]!r}")
            roster = roster and roster.only(options.speakers)
        self.model, self.options = model, options
        self.styles = list(model.styles) if options.stress else []
        self.frame_step = model.frame_step
        stressed = np.array([style in model.stressed for style in model.styles], float)
        self.setup = Setup(
            model, options, language_for(model, options), roster if roster and roster.names else None, stressed
        )

    def stream(self, sample_rate: int = 16000, encoding: Encoding = "pcm_s16le") -> Stream:
        return Stream(self.setup, sample_rate, encoding, live=True)

    def recognize(
        self, source: Source | Audio, max_seconds: float = math.inf, progress: Progress | None = None
    ) -> Result:
        """A whole file, with the results that a stream of it would give. `progress` is told the seconds done."""
        split = self.options.tracks == "split"
        streams: list[tuple[Stream, Transcript]] = []
        for block in read_blocks(source, max_seconds):
            tracks = block.tracks() if split else [block.mixed()]
            streams = streams or [
                (Stream(self.setup, block.rate, "pcm_f32le", live=False), Transcript()) for _ in tracks
            ]
            for samples, (stream, transcript) in zip(tracks, streams, strict=True):
                transcript.add(stream.feed(samples))
            if progress:
                progress(streams[0][0].duration)
        for stream, transcript in streams:
            transcript.add(stream.finish())
        transcripts = [transcript for _, transcript in streams]
        return result_of(
            transcripts, self.styles, self.frame_step, bool(self.options.trace and self.options.stress), split
        )


def speaker_model(model: Model, method: SpeakerMethod = "default") -> SpeakerModel:
    return model.speakers if method == "default" else HmmSpeakers(model.rate, order=int(method.removeprefix("hmm")))
