import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from stentor.clients.flags import Force, Json, Listening, Ranking, with_listening_flags
from stentor.clients.terminal import CommandError, complain, out, plain, print_json, progress_bars, warn

T = TypeVar("T")


@with_listening_flags
def recognize(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files, or folders of them.")],
    listening: Listening,
    json: Json = False,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="Write `jsonl`, `csv`, `summary`, `alerts`, `frames`, `rttm`, `vtt`, `srt`, `textgrid` or `png`.",
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Write each recording's `--format` here, not to stdout.")
    ] = None,
    force: Force = False,
    rank: Annotated[
        bool, typer.Option("--rank", help="List the files by their sustained stress, highest first.")
    ] = False,
    rank_by: Annotated[Ranking | None, typer.Option(help="Rank them by this figure of their summaries.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. Default: all cores, for a large job.")] = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")] = None,
) -> None:
    """Recognize audio files.

    Results come in the order of the files. A bad file is reported in its place, and the exit status is then 1.
    """
    with _lasting():
        from stentor.clients import batch
        from stentor.clients.installed import prepare_job
    from stentor.clients.export import Export
    from stentor.clients.ranking import ranked, ranking_table
    from stentor.clients.transcript import result_lines
    from stentor.engine.errors import StentorError

    if json and form:
        raise CommandError("give --json or --format, not both")
    if folder and not form:
        raise CommandError("--out needs a --format")
    if form == "csv" and listening.trace:
        form = "frames"
    by = rank_by or ("sustained" if rank else None)
    if by and listening.stress is False and by not in ("keywords", "talk-time"):
        raise CommandError("with --no-stress, give --rank-by keywords or --rank-by talk-time")
    files = batch.audio_files(paths, raw=bool(listening.encoding))
    export = Export(form, files, folder, force) if form else None
    if export and listening.trace and not export.about.needs_trace:
        warn(f"--format {form} does not hold the trace: --format frames and --json do")
    with _lasting():
        job = prepare_job(replace(listening, trace=True) if export and export.about.needs_trace else listening)
    for warning in job.recognizer.warnings:
        warn(warning)
    outcomes = batch.on_cluster(job, files, dask) if dask else batch.on_this_machine(job, files, workers)
    failed, calls = False, []
    # On a terminal the results themselves show the progress.
    with progress_bars(transient=True, hidden=out.is_terminal and not folder and not by) as advance:
        pairs = _counted(zip(files, outcomes, strict=True), lambda done: advance("recognizing", done, len(files)))
        for file, outcome in ranked(pairs, by) if by else pairs:
            if isinstance(outcome, StentorError):
                failed = True
                complain(f"{file}: {outcome}")
                if json:
                    print_json({"file": str(file), "error": {"code": outcome.code, "message": str(outcome)}})
            elif export:
                export.write(file, outcome)
            elif json:
                print_json({"file": str(file), **outcome})
            elif by:
                calls.append((file, outcome["summary"]))
            else:
                out.print(plain(file, "underline"), *result_lines(outcome), sep="\n", soft_wrap=True)
            for warning in [] if isinstance(outcome, StentorError) else outcome["warnings"]:
                if warning not in job.recognizer.warnings:
                    warn(f"{file}: {warning}")
    if by and calls:
        out.print(ranking_table(calls, by))
    if failed:
        raise typer.Exit(1)


def _counted(items: Iterable[T], report: Callable[[int], None]) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        report(done)


@contextmanager
def _lasting() -> Iterator[None]:
    """For modules and models, which the garbage collector would search again and again, and never free."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
