import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from stentor.clients.flags import Device, Json, Listening, with_listening_flags
from stentor.clients.terminal import CommandError, note, out, plain, print_json, table, warn

if TYPE_CHECKING:
    from stentor.clients.push_to_talk import Flush
    from stentor.engine.arrays import Floats
    from stentor.engine.events import Event


@with_listening_flags
def mic(
    listening: Listening,
    device: Device = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long. Default: at Ctrl-C.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Recognize on this server, with the key in `STENTOR_KEY`.")
    ] = None,
    push_to_talk: Annotated[
        bool, typer.Option("--push-to-talk", help="Listen only from one press of Enter to the next.")
    ] = False,
    json: Json = False,
    list_devices: Annotated[bool, typer.Option("--list-devices", help="List the input devices.")] = False,
) -> None:
    """Listen to the microphone, with a live view of words, style, stress and speaker."""
    from stentor.clients.live_view import LiveView
    from stentor.clients.microphone import Microphone
    from stentor.clients.push_to_talk import gated, toggled_by

    if list_devices:
        _list_devices()
        return
    if listening.encoding or listening.rate:
        raise CommandError("--encoding and --rate are for files; the microphone is heard at its own rate")
    microphone = Microphone(device)
    source = f"{microphone.name}, {microphone.rate} Hz"
    with _on_server(server, listening, microphone.rate) if server else _here(listening, microphone.rate) as ear:
        for warning in ear.warnings:
            warn(warning)
        view = LiveView(source, ear.styles, ear.frame_step, bool(ear.styles) and listening.trace is not False)
        show = _print_events if json else view.show

        is_down = toggled_by(sys.stdin.fileno()) if push_to_talk else lambda: True

        def metered(blocks: Iterable["Floats"]) -> Iterator["Floats"]:
            for samples in blocks:
                view.meter(samples)
                view.title = source if is_down() else f"{source}: press Enter to talk"
                yield samples

        note(f"Listening to {source}. {'Press Enter to talk, and again when done. ' * push_to_talk}Ctrl-C stops.")
        with nullcontext() if json else view.shown(), microphone.listen(seconds) as blocks:
            for event in ear.hear(gated(metered(blocks), is_down)):
                show([event])


class Ear(NamedTuple):
    styles: list[str]
    frame_step: float
    warnings: Sequence[str]
    hear: Callable[[Iterable["Floats | Flush"]], Iterator["Event"]]


@contextmanager
def _here(listening: Listening, rate: int) -> Iterator[Ear]:
    from stentor.clients.installed import prepare_job, warmed
    from stentor.clients.push_to_talk import Flush

    recognizer = prepare_job(listening).recognizer
    warmed(recognizer.model)
    stream = recognizer.stream(rate)

    def hear(blocks: Iterable["Floats | Flush"]) -> Iterator["Event"]:
        for samples in blocks:
            yield from stream.flush() if isinstance(samples, Flush) else stream.feed(samples)
        yield from stream.finish()

    yield Ear(recognizer.styles, recognizer.frame_step, recognizer.warnings, hear)


@contextmanager
def _on_server(url: str, listening: Listening, rate: int) -> Iterator[Ear]:
    from stentor.clients.remote import Client

    if listening.data:
        raise CommandError("--data has no use with --server, which has its own models and speakers")
    options = listening.served_options().model_dump(exclude_unset=True)
    with Client(url) as client, client.stream(rate, **options) as stream:
        yield Ear(stream.styles, stream.frame_step, stream.warnings, stream.hear)


def _print_events(events: Iterable[object]) -> None:
    for event in events:
        print_json(event)


def _list_devices() -> None:
    from stentor.clients.microphone import input_devices

    devices = table("Input devices", ["number", "name"], ["Hz"])
    for device in input_devices():
        devices.add_row(str(device["index"]), plain(device["name"]), f"{device['default_samplerate']:.0f}")
    out.print(devices)
