"""The engine's front door."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from stentor.engine.audio.files import Audio, Source, read_blocks
from stentor.engine.audio.parties import are_parties
from stentor.engine.audio.raw import Encoding
from stentor.engine.compiled_grammar import compile_grammar
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding
from stentor.engine.decoder.search import SearchSpace
from stentor.engine.errors import NotFoundError, OptionsError
from stentor.engine.events import Result
from stentor.engine.model import Model, SpeakerModel, Turn
from stentor.engine.options import Options, SpeakerMethod
from stentor.engine.results import TrackResult, result_of
from stentor.engine.speakers.roster import Roster
from stentor.engine.speakers.speaker_hmm import HmmSpeakers
from stentor.engine.stream import Stream

Progress = Callable[[float], None]


class Recognizer:
    """A model with its phrases and speakers. It is immutable: any number of streams and threads can share it.

    Options come as an `Options`, as keywords, or both: `Recognizer(model, phrases=["turn left", "turn right"])`.
    """

    def __init__(
        self,
        model: Model,
        options: Options | None = None,
        roster: Roster | None = None,
        *,
        turn: Turn = nullcontext,
        **fields: Any,
    ) -> None:
        if options is None or fields:
            options = Options.parse((options.model_dump(exclude_unset=True) if options else {}) | fields)
        if options.option_set is not None:
            raise OptionsError("options.option_set: sets are stored on a server, so give the library the options")
        if options.speakers is not None:
            if options.speakers and roster is None:
                raise NotFoundError(f"no speaker is enrolled as {options.speakers[0]!r}")
            roster = roster and roster.only(options.speakers)
        if options.diarize and model.diarizer() is None:
            raise OptionsError("options.diarize: this model has no speaker network, so use `en` or one made from it")
        if options.transcribe:
            if model.transcriber is None:
                raise OptionsError(
                    "options.transcribe: `en-light` and whole-word models cannot transcribe, so use `en`"
                )
            model.transcriber.load()
        self.model, self.options = model, options
        self.styles = list(model.styles) if options.stress else []
        self.frame_step = model.acoustics.frame_step
        stressed = np.array([style in model.stressed for style in model.styles], float)
        grammar = compile_grammar(model, options)
        space = SearchSpace(grammar.graph, model.acoustics.topology, self.frame_step, stressed, options.endpoint)
        roster = roster if roster and roster.names else None
        self.configuration = Configuration(model, options, grammar, space, roster, turn)
        self.warnings = model.warnings  # every result opens with them

    def stream(self, sample_rate: int = 16000, encoding: Encoding = "pcm_s16le") -> Stream:
        return Stream(self.configuration, sample_rate, encoding, live=True)

    def recognize(
        self, source: Source | Audio, max_seconds: float = math.inf, progress: Progress | None = None
    ) -> Result:
        """A whole file, with the results that a stream of it would give. `progress` is told the seconds done."""
        split = self.options.tracks == "split"
        streams: list[tuple[Stream, TrackResult]] = []
        warnings = list(self.warnings)
        blocks = read_blocks(source, max_seconds, warnings.append, self.options.raw)
        if self.options.tracks == "auto":
            split, blocks = are_parties(blocks)
        for block in blocks:
            tracks = block.tracks() if split else [block.mixed()]
            streams = streams or [
                (Stream(self.configuration, block.rate, "pcm_f32le", live=False), TrackResult()) for _ in tracks
            ]
            for samples, (stream, result) in zip(tracks, streams, strict=True):
                result.add(stream.feed(samples))
            if progress:
                progress(streams[0][0].duration)
        for stream, result in streams:
            result.add(stream.finish())
        results = [result for _, result in streams]
        trace = bool(self.options.trace and self.options.stress)
        return result_of(results, self.styles, self.frame_step, trace, split, warnings)

    def decodings(self, audio: Audio) -> list[Decoding]:
        """The first pass's utterances and keyword windows, with nothing accepted or rejected. It serves calibration."""
        found: list[Decoding] = []

        def keep(_: Configuration, decoding: Decoding, __: int, ___: float) -> tuple[()]:
            if not decoding.is_unfinished:
                found.append(decoding)
            return ()

        stream = Stream(self.configuration, audio.rate, "pcm_f32le", live=False, report=keep)
        stream.feed(audio.samples)
        stream.finish()
        return found


def speaker_model(model: Model, method: SpeakerMethod = "default") -> SpeakerModel:
    return model.speakers if method == "default" else HmmSpeakers(model.rate, order=int(method.removeprefix("hmm")))
