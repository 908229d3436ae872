from pathlib import Path
from typing import Annotated

import typer


def fetch(
    to: Annotated[
        Path | None, typer.Option(help="Default: `STENTOR_PRETRAINED` if it is set, or else Hugging Face's cache.")
    ] = None,
) -> None:
    """Download the pretrained encoder and decoder that `en` uses (127 MB), check them, and print where they are.

    For a machine with no network, fetch `--to` a folder, copy that, and name it in `STENTOR_PRETRAINED`.
    """
    from stentor.models.io import pretrained

    for file in pretrained.FILES:
        print(pretrained.fetch(file, to))
