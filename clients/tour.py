"""`stentor demo`: one clip through one live stream, whose phrases change from scene to scene."""

import time
import tomllib

from rich.text import Text

from stentor.clients import SAMPLES
from stentor.clients.installed import warmed
from stentor.clients.live_view import LiveView
from stentor.clients.terminal import out, plain
from stentor.engine import Recognizer, Roster
from stentor.engine.audio.files import read_audio
from stentor.models import load

RATE, CHUNK = 16_000, 1_600

NEXT_STEPS = """
Now with your own voice and words:
  stentor mic --phrases "turn left,turn right,stop"
  stentor recognize FILE --keywords help
  stentor serve"""


def tour(fast: bool) -> None:
    script = tomllib.loads((SAMPLES / "demo.toml").read_text(encoding="utf-8"))
    out.print(plain(script["introduction"]), plain(f"The clip: {SAMPLES / 'demo.opus'}", "dim"), sep="\n")
    model = warmed(load("en"))
    roster = Roster.enrol(model.speakers, {name: [SAMPLES / file] for name, file in script["speakers"].items()})
    recognizers = [Recognizer(model, roster=roster, **scene["options"]) for scene in script["scenes"]]
    samples, stream = read_audio(SAMPLES / "demo.opus", RATE), recognizers[0].stream(RATE)
    view = LiveView("synthetic speech", model.styles, model.acoustics.frame_step)
    with view.shown():
        began, position = time.monotonic(), 0
        for scene, recognizer in zip(script["scenes"], recognizers, strict=True):
            view.show(stream.switch(recognizer))
            out.print(Text("\n").join([Text(), plain(scene["title"], "bold underline"), plain(scene["about"], "dim")]))
            while position < min(scene["until"] * RATE, len(samples)):
                chunk, position = samples[position : position + CHUNK], position + CHUNK
                if out.is_terminal and not fast:
                    time.sleep(max(0, began + position / RATE - time.monotonic()))
                view.meter(chunk)
                view.show(stream.feed(chunk))
        view.show(stream.finish())
    out.print(NEXT_STEPS)
