"""The `stentor` command."""

import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from stentor.clients.commands import (
    bench,
    demo,
    evaluate,
    fetch,
    mic,
    option_sets,
    recognize,
    record,
    serve,
    speakers,
    train,
)
from stentor.clients.commands.corpora import cut, import_
from stentor.clients.commands.reproduce import reproduce
from stentor.clients.terminal import WarningHandler, complain, warn

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for command in (demo.demo, mic.mic, recognize.recognize, serve.serve, train.train, evaluate.evaluate, bench.bench):
    app.command()(command)
app.command("import")(import_)
app.command()(cut)
app.command()(fetch.fetch)
app.command()(reproduce)
app.command()(record.record)
app.add_typer(speakers.app, name="speakers")
app.add_typer(option_sets.app, name="option-sets")


@app.callback(invoke_without_command=True)
def stentor(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Real-time recognition of stressed speech: what was said, how it was said and who said it."""
    if show_version:
        print(f"stentor {version('stentor')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe's code page lacks most scripts
    logging.lastResort = WarningHandler(logging.WARNING)
    status = run(arguments)
    gc.freeze()  # or the interpreter's exit spends 0.3 s going through numba's objects
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. A caller's mistake becomes one line on stderr."""
    warn.cache_clear()
    try:
        return app(arguments, prog_name="stentor", standalone_mode=False) or 0
    except typer.Abort:
        complain("stopped with nothing changed")
    except typer.TyperException as error:
        complain(error.format_message())
        return error.exit_code
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        from stentor.engine.errors import StentorError

        if not isinstance(error, StentorError):
            raise
        complain(str(error))
    return 1
