"""PocketSphinx, the peer of `en`. It finds words only, and is told where each command begins and ends."""

import time
from itertools import cycle
from typing import NamedTuple

from pocketsphinx import Decoder

from stentor.clients.bench.audio import RATE, SLOTS, BenchmarkAudio, chunks
from stentor.clients.terminal import CommandError

SECONDS = 40  # it starts afresh at each command, so its cost does not depend on the audio's length


class Peer(NamedTuple):
    speed: float  # seconds of audio for each CPU second
    right: float


def measure(audio: BenchmarkAudio, phrases: int, chunk_ms: int) -> Peer:
    """Making the decoder is left out of its time, and the long list is factored into slots: its fastest form."""
    choices = [phrase.lower() for phrase in audio.phrases]
    if phrases > len(audio.phrases):
        choices.append(" ".join(f"({' | '.join(words)})" for words in SLOTS))
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    for word in " ".join(audio.phrases).lower().split():
        if decoder.lookup_word(word) is None:
            raise CommandError(f"PocketSphinx's dictionary lacks {word!r}, so it cannot run on this manifest")
    decoder.add_jsgf_string("bench", f"#JSGF V1.0; grammar bench; public <command> = {' | '.join(choices)};")
    decoder.activate_search("bench")
    seconds, correct, began = 0.0, [], time.process_time()
    for clip, command in cycle(zip(audio.clips, audio.commands(0, audio.period), strict=True)):
        decoder.start_utt()
        for chunk in chunks(clip, chunk_ms):
            decoder.process_raw(chunk)
        decoder.end_utt()
        correct.append(getattr(decoder.hyp(), "hypstr", "") == command.text.lower())
        if (seconds := seconds + len(clip) / RATE) >= SECONDS:
            break
    return Peer(seconds / (time.process_time() - began), sum(correct) / len(correct))
