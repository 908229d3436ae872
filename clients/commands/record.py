import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from stentor.clients.flags import Device, comma_list
from stentor.clients.terminal import CommandError, note, out, plain


def record(
    folder: Annotated[Path, typer.Argument(help="It gets the takes and `manifest.jsonl`, and may hold earlier ones.")],
    speaker: Annotated[str, typer.Option(metavar="NAME", help="Who is speaking.")],
    words: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The words or phrases.")] = None,
    words_file: Annotated[Path | None, typer.Option(metavar="FILE", help="More of them, one a line.")] = None,
    styles: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Default: `neutral`.")] = None,
    takes: Annotated[int, typer.Option(min=1, max=1000, help="How many of each word in each style.")] = 3,
    seconds: Annotated[float, typer.Option(min=2, max=60, help="The longest take.")] = 8,
    split: Annotated[Literal["train", "test"], typer.Option(help="`test` is for `stentor evaluate`.")] = "train",
    noisy: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Styles spoken over noise. Default: `lombard`.")
    ] = None,
    noise_db: Annotated[float, typer.Option(min=-80, max=-15, help="The noise's first level, in dBFS.")] = -45,
    device: Device = None,
    output_device: Annotated[
        str | None, typer.Option(metavar="NAME_OR_NUMBER", help="The headphones. Default: the system's own.")
    ] = None,
) -> None:
    """Record your own words and styles, for `stentor train`. Run it again to go on where you stopped."""
    from stentor.clients.microphone import Microphone
    from stentor.clients.phrase_file import read_phrases
    from stentor.clients.recording.collection import Collection
    from stentor.clients.recording.noise import Noise
    from stentor.clients.recording.session import Session

    texts = _distinct([*(comma_list(words) or []), *(read_phrases(words_file) if words_file else [])])
    style_names, names = _distinct(comma_list(styles) or ["neutral"]), _distinct([speaker])
    if not texts or not names:
        raise CommandError("--speaker is empty" if texts else "there is nothing to say: give --words or --words-file")
    over_noise = _noisy_styles(style_names, comma_list(noisy))
    microphone, noise = Microphone(device), Noise(output_device, noise_db) if over_noise else None
    collection = Collection(folder, names[0], split)
    session = Session(collection, microphone, seconds)
    if prompts := collection.remaining(texts, style_names, takes):
        note(f"Recording from {microphone.name}, {microphone.rate} Hz. A take ends by itself when you pause.")
        session.run(prompts, noise, over_noise)
    if left := len(prompts) - session.saved:
        advice = f"{left} to go: run the same command again."
    else:
        command = "train {} --out words.model" if split == "train" else "evaluate {} --model words.model"
        advice = f"Nothing is left. Next: stentor {command.format(shlex.quote(str(collection.manifest)))}"
    out.print(plain(f"Saved {session.saved} take{'s' * (session.saved != 1)}. {advice}"), soft_wrap=True)


def _distinct(texts: list[str]) -> list[str]:
    """As the trainer tells texts apart."""
    from stentor.engine.text.normalization import word_key

    found: dict[str, str] = {}
    for text in filter(None, (" ".join(text.split()) for text in texts)):
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise CommandError(f"{text!r} is not Unicode text")
        found.setdefault(word_key(text), text)
    return list(found.values())


def _noisy_styles(styles: list[str], named: list[str] | None) -> list[str]:
    from stentor.engine.text.normalization import word_key

    keys = {word_key(style): style for style in styles}
    for style in named or []:
        if word_key(style) not in keys:
            raise CommandError(f"--noisy names {style!r}, which is not one of --styles")
    return [keys[key] for key in map(word_key, ["lombard"] if named is None else named) if key in keys]
