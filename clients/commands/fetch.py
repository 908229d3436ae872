from pathlib import Path
from typing import Annotated

import typer


def fetch(
    to: Annotated[
        Path | None, typer.Option(help="Default: `STENTOR_PRETRAINED` if it is set, or else Hugging Face's cache.")
    ] = None,
) -> None:
    """Download the pretrained encoder that `en` uses (81 MB), check it, and print where it is.

    For a machine with no network, fetch `--to` a folder, copy that, and name it in `STENTOR_PRETRAINED`.
    """
    from stentor.models.io import pretrained

    print(pretrained.fetch(to))
