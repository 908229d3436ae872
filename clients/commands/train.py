import tempfile
from pathlib import Path
from typing import Annotated

import typer

from stentor.clients.flags import Data, Force, comma_list
from stentor.clients.terminal import CommandError, check_new, out, plain, progress_bars


def train(
    manifest: Annotated[Path, typer.Argument(help="Its rows whose `split` is `train`, or absent, are read.")],
    destination: Annotated[Path, typer.Option("--out", metavar="PATH", help="The model file to write.")],
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="NAME_OR_PATH", help="Give `en` the manifest's styles, and keep typed phrases."),
    ] = None,
    data: Data = None,
    rate: Annotated[int | None, typer.Option(help="8000 or 16000. Default: 8000.")] = None,
    styles: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these styles.")] = None,
    speakers: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these speakers.")] = None,
    method: Annotated[
        str | None,
        typer.Option(help="`n-channel` (the default), `stress-directed`, `neutral`, `multi-style` or `per-style`."),
    ] = None,
    classifier: Annotated[
        str | None,
        typer.Option(help="For `stress-directed`: `mono-partition` (the default), `tri-partition` or `untargeted`."),
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field whose values are the channels. Default: `style`.")
    ] = None,
    features: Annotated[
        str | None, typer.Option(help="`full` (the default), `teager`, or the paper's `table-1` or `table-2`.")
    ] = None,
    states: Annotated[int | None, typer.Option(help="States in each word. Default: by the word's length.")] = None,
    mixtures: Annotated[int | None, typer.Option(help="Gaussians in each state.")] = None,
    phase: Annotated[str | None, typer.Option(help="`best` (the default), or the paper's phase `2` or `3`.")] = None,
    neutral: Annotated[str | None, typer.Option(metavar="STYLE", help="The calm style's name.")] = None,
    stressed: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Styles that count as stress. Default: all but the calm.")
    ] = None,
    force: Force = False,
) -> None:
    """Train a model of your own words and styles, from recordings."""
    from stentor.clients.installed import open_model
    from stentor.engine.model import Model
    from stentor.models import save, train

    if destination.resolve() == manifest.resolve():
        raise CommandError(f"--out {destination} is the manifest; name another file")
    _check_writable(destination)
    check_new(destination, force)
    fields = {
        "rate": rate,
        "styles": comma_list(styles),
        "speakers": comma_list(speakers),
        "method": method,
        "classifier": classifier,
        "channel": channel,
        "features": features,
        "states": states,
        "mixtures": mixtures,
        "phase": phase,
        "neutral": neutral,
        "stressed": comma_list(stressed),
    }
    with progress_bars() as advance:
        if base:
            from stentor.models.adapt import adapt

            model: Model = adapt(open_model(base, data), manifest, advance, **fields)
        else:
            model = train(manifest, advance, **fields)
    check_new(destination, force)  # another run may have finished meanwhile
    save(model, destination)
    words = "any typed phrases" if base else f"{len(model.commands)} commands at {model.rate} Hz"
    summary = f"Saved {destination}: {words}; styles: {', '.join(model.styles)}."
    out.print(plain(summary), soft_wrap=True)


def _check_writable(destination: Path) -> None:
    """Before the training, which may be long."""
    if destination.is_dir():
        raise CommandError(f"--out {destination} is a folder; name the model's file")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=destination.parent).close()
    except OSError as error:
        raise CommandError(f"--out {destination} cannot be written: {error.strerror}") from None
