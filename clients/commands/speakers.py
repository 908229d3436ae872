import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stentor.clients.flags import Data, Device, Json
from stentor.clients.terminal import CommandError, err, note, out, plain, print_json, progress_bars, table

if TYPE_CHECKING:
    from stentor.engine import Audio
    from stentor.service.recognizer_cache import RecognizerCache

app = typer.Typer(help="Enrol, list, export and delete speakers. A voiceprint is biometric data: get consent.")

Name = Annotated[str, typer.Argument(help="The speaker's name.")]
Recordings = Annotated[
    list[Path] | None, typer.Argument(metavar="[FILE...]", help="Audio files or folders. Default: the microphone.")
]
Seconds = Annotated[float, typer.Option(min=1, max=300, help="How long to record from the microphone.")]
CheckingModel = Annotated[str | None, typer.Option(help="The installed model that checks the speech. Default: `en`.")]

PASSAGE = (
    "The morning train left the valley just after six. We watched the fields go by, and shared a bag of oranges. "
    "By noon, the hills had given way to a wide, grey beach, where a few fishing boats were coming home with the tide."
)


@app.command()
def enrol(
    context: typer.Context,
    name: Name,
    recordings: Recordings = None,
    seconds: Seconds = 15,
    device: Device = None,
    force: Annotated[bool, typer.Option("--force", help="Take recordings that sound like another person.")] = False,
    model: CheckingModel = None,
    data: Data = None,
) -> None:
    """Enrol a new speaker from about 15 s of calm speech. No audio is kept."""
    from stentor.clients.batch import audio_files

    with open_recognizers(data) as recognizers:
        known = recognizers.speakers.has(name)
        if context.info_name == "add" and not known:
            raise CommandError(f"no speaker is enrolled as {name!r}; `stentor speakers enrol` makes a new one")
        if context.info_name != "add" and known:
            raise CommandError(f"{name!r} is enrolled already; `stentor speakers add` gives them more recordings")
        sources = audio_files(recordings) if recordings else [_record(device, seconds)]
        speaker = recognizers.enrol(name, sources, model, force)
    out.print(plain(f"{speaker['name']} is enrolled on {speaker['seconds']:.1f} s of audio."), soft_wrap=True)


app.command("enroll", hidden=True)(enrol)
app.command("add", help="Add recordings to a speaker who is enrolled.")(enrol)


@app.command("list")
def list_speakers(data: Data = None, json: Json = False) -> None:
    """List the enrolled speakers."""
    with open_recognizers(data) as recognizers:
        speakers = recognizers.speakers.list()
    if json:
        print_json(speakers)
    elif not speakers:
        note("Nobody is enrolled. `stentor speakers enrol NAME` records from the microphone.")
    else:
        listing = table("Enrolled speakers", ["name"], ["recordings", "seconds", "updated"])
        for speaker in speakers:
            figures = str(speaker["clips"]), f"{speaker['seconds']:.1f}", str(speaker["updated"])[:10]
            listing.add_row(plain(speaker["name"]), *figures)
        out.print(listing)


@app.command()
def export(
    name: Name, file: Annotated[Path, typer.Argument(help="A new file, for `import`.")], data: Data = None
) -> None:
    """Write an enrolment to a file. It holds the speech's features, which are as sensitive as audio."""
    with open_recognizers(data) as recognizers:
        content = recognizers.speakers.export(name)
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as private:
        private.write(content)
    out.print(plain(f"Exported {name} to {file}."), soft_wrap=True)


@app.command("import")
def import_speaker(
    name: Name,
    file: Annotated[Path, typer.Argument(help="From `export`.")],
    model: CheckingModel = None,
    data: Data = None,
) -> None:
    """Enrol a speaker from an exported file."""
    with open_recognizers(data) as recognizers:
        if recognizers.speakers.has(name):
            raise CommandError(f"{name!r} is enrolled already; delete them first, or choose another name")
        recognizers.restore(name, file.read_bytes(), model)
    out.print(plain(f"Imported {name} from {file}."), soft_wrap=True)


@app.command()
def delete(name: Name, data: Data = None) -> None:
    """Delete a speaker, and all that is stored of them."""
    with open_recognizers(data) as recognizers:
        recognizers.speakers.delete(name)
    out.print(plain(f"Deleted {name}."), soft_wrap=True)


def open_recognizers(data: Path | None) -> "RecognizerCache":
    from stentor.service.recognizer_cache import RecognizerCache
    from stentor.service.settings import Settings

    return RecognizerCache(Settings.load(data=data))


def _record(device: str | None, seconds: float) -> "Audio":
    import numpy as np

    from stentor.clients.microphone import Microphone
    from stentor.engine import Audio

    microphone = Microphone(device)
    err.print(plain(f"Speak calmly into {microphone.name} for {seconds:g} seconds. You could read this:", "dim"))
    err.print(f"\n{PASSAGE}\n")
    blocks, wanted, heard = [], round(seconds * microphone.rate), 0
    with progress_bars(transient=True) as advance, microphone.listen(seconds) as spoken:
        for block in spoken:
            blocks.append(block)
            advance("recording", heard := heard + len(block), wanted)
    if heard < wanted:
        raise typer.Abort
    return Audio(np.concatenate(blocks), microphone.rate)
