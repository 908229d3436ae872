from pathlib import Path
from typing import Annotated

import typer

from stentor.clients.flags import comma_list
from stentor.clients.terminal import CommandError, note, out, plain, progress_bars

LAYOUTS = (
    "`folders`, `susas`, `crema`, `emodb`, `ravdess`, `tess`, `speech-commands`, `digits`, `an4` or `librispeech`."
)


def import_(
    layout: Annotated[str, typer.Argument(help=LAYOUTS)],
    folder: Annotated[Path, typer.Argument(help="The corpus.")],
    destination: Annotated[Path, typer.Option("--out", metavar="PATH", help="The new manifest, as JSON Lines.")],
    test_speakers: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Default: the corpus's own split, or every third speaker.")
    ] = None,
) -> None:
    """Write the manifest of a known corpus, or of `style/word/*.wav` folders."""
    from stentor.models.data.importers import import_corpus
    from stentor.models.data.manifest import write_manifest

    _check_new(destination)
    rows = import_corpus(layout, folder, comma_list(test_speakers))
    write_manifest(rows, destination)
    tests = sum(row.split == "test" for row in rows)
    out.print(plain(f"Wrote {destination}: {len(rows)} rows, {tests} of them for testing."), soft_wrap=True)
    if not tests:
        note("No rows are held out, so this manifest cannot measure a model that was trained on it.")
    if layout == "susas":
        note("This importer is untested on the real corpus: check the manifest's speakers and styles.")


def cut(
    manifest: Annotated[Path, typer.Argument(help="English sentences. Every row is read.")],
    destination: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new folder for the words.")],
) -> None:
    """Cut sentences into isolated words, by forced alignment with `en`."""
    from stentor.models.data.cutting import MANIFEST, write_words
    from stentor.models.data.manifest import read_manifest
    from stentor.models.io.loading import english

    _check_new(destination)
    with progress_bars() as advance:
        words = write_words(read_manifest(manifest), english(), destination, advance)
    summary = f"{len(words)} recordings of {len({word.text for word in words})} words, with model-labelled boundaries"
    out.print(plain(f"Wrote {destination / MANIFEST}: {summary}."), soft_wrap=True)


def _check_new(destination: Path) -> None:
    if destination.exists():
        raise CommandError(f"--out {destination} is there already; name a new one")
