"""Lists of the clips that a model trained on: CORPUS.tsv.gz, with a speaker and a clip's name on each line."""

import gzip
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from stentor.models.data.corpora import Recording
from stentor.models.recipe.data.pack import pack_paths, read_index

COMMITTED = Path(__file__).parents[1] / "clips"
Lists = Annotated[
    Path | None, typer.Option(help="Keep only the clips listed in this folder, such as models/recipe/clips.")
]


def clip_name(recording: Recording) -> str:
    """With its speaker, this tells a clip from the rest of its corpus, wherever that lies and in any audio format."""
    return f"{recording.path.parent.name}/{recording.path.stem}"


def list_clips(packs: list[Path], out: Path = COMMITTED) -> None:
    """Write down which clips of each corpus these folders of packs hold."""
    lines = defaultdict(set)
    for clip in (clip for folder in packs for path in pack_paths(folder) for clip in read_index(path)):
        if clip.name:  # synthetic speech has no source to name
            lines[clip.corpus].add(f"{clip.speaker}\t{clip.name}\n")
    out.mkdir(parents=True, exist_ok=True)
    for corpus, own in sorted(lines.items()):
        (out / f"{corpus}.tsv.gz").write_bytes(gzip.compress("".join(sorted(own)).encode(), mtime=0))
        print(f"{corpus}: {len(own)} clips")


def find_recordings(
    corpus: str, reader: Callable[[Path], Iterable[Recording]], folders: Sequence[Path], lists: Path | None
) -> list[Recording]:
    """What `reader` finds in the folders; with `lists`, only the clips that the corpus's list there names."""
    recordings: list[Recording] = []
    for folder in folders:
        try:
            found = list(reader(folder))
        except OSError as error:
            raise typer.BadParameter(f"{error}; expected {reader.__doc__}") from None
        if not found:
            raise typer.BadParameter(f"found no recordings in {folder}; expected {reader.__doc__}")
        recordings += found
    if lists is None:
        return recordings
    listed = set(gzip.decompress((lists / f"{corpus}.tsv.gz").read_bytes()).decode().splitlines())
    kept = {line: one for one in recordings if (line := f"{one.speaker}\t{clip_name(one)}") in listed}
    if not kept:
        raise typer.BadParameter(f"none of the {len(listed)} listed clips of {corpus} is there")
    if missing := listed - kept.keys():
        print(f"{len(missing)} of {len(listed)} listed clips are missing, such as {min(missing)}", file=sys.stderr)
    return list(kept.values())
