from typing import Annotated

import typer

from stentor.clients.commands.speakers import open_recognizers
from stentor.clients.flags import Data, Json, Listening, with_listening_flags
from stentor.clients.terminal import CommandError, note, out, plain, print_json, table

app = typer.Typer(help="Store options under a name, which `--option-set` and the server's callers can then use.")

Name = Annotated[str, typer.Argument(help="The set's name.")]


@app.command()
@with_listening_flags
def put(
    name: Name,
    listening: Listening,
    force: Annotated[bool, typer.Option("--force", help="Replace a set of the same name.")] = False,
) -> None:
    """Store the flags that are given. Files are read now, and `--model` names an installed model."""
    with open_recognizers(listening.data) as recognizers:
        if not force and any(known["name"] == name for known in recognizers.option_sets.list()):
            raise CommandError(f"an option set is stored as {name!r} already; add --force, or choose another name")
        recognizers.store_options(name, listening.served_options())
    out.print(plain(f"Stored {name}."), soft_wrap=True)


@app.command("list")
def list_option_sets(data: Data = None, json: Json = False) -> None:
    """List the stored sets."""
    with open_recognizers(data) as recognizers:
        sets = recognizers.option_sets.list()
    if json:
        print_json(sets)
    elif not sets:
        note("No option set is stored. `stentor option-sets put NAME --grammar FILE` makes one.")
    else:
        listing = table("Option sets", ["name"], ["updated"])
        for each in sets:
            listing.add_row(plain(each["name"]), each["updated"][:10])
        out.print(listing)


@app.command()
def get(name: Name, data: Data = None) -> None:
    """Print a set's options as JSON."""
    with open_recognizers(data) as recognizers:
        print_json(recognizers.option_sets.get(name)["options"])


@app.command()
def delete(name: Name, data: Data = None) -> None:
    """Delete a set."""
    with open_recognizers(data) as recognizers:
        recognizers.option_sets.delete(name)
    out.print(plain(f"Deleted {name}."), soft_wrap=True)
