"""`stentor recognize --rank`: the calls that most need review come first."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from rich.table import Table
from rich.text import Text

from stentor.clients.batch import Outcome
from stentor.clients.flags import Ranking
from stentor.clients.terminal import plain, table
from stentor.clients.transcript import level_colour
from stentor.engine.errors import StentorError
from stentor.engine.events import Summary
from stentor.service.formats.review import keyword_counts

MOST_QUOTED = 60  # characters


def urgency(summary: Summary, by: Ranking) -> tuple[float, ...]:
    """The chosen figure, and then the others to break ties."""
    stress = summary["stress"] or {"sustained": 0.0, "peak": 0.0, "mean": 0.0}
    figures = {
        "sustained": stress["sustained"],
        "peak": stress["peak"],
        "mean": stress["mean"],
        "alerts": summary["alerts"],
        "keywords": sum(summary["keywords"].values()),
        "talk-time": summary["talk_time"],
    }
    return figures[by], *figures.values()


def ranked(outcomes: Iterable[tuple[Path, Outcome]], by: Ranking) -> Iterator[tuple[Path, Outcome]]:
    """Errors come at once. Results wait on disk, since a folder's may not fit in memory."""
    places = []
    with TemporaryFile() as waiting:
        for file, outcome in outcomes:
            if isinstance(outcome, StentorError):
                yield file, outcome
            else:
                places.append((urgency(outcome["summary"], by), file, waiting.tell()))
                pickle.dump(outcome, waiting)
        for _, file, place in sorted(places, key=lambda entry: entry[0], reverse=True):
            waiting.seek(place)
            yield file, pickle.load(waiting)


def ranking_table(calls: Sequence[tuple[Path, Summary]], by: Ranking) -> Table:
    grid = table(f"Ranked by {by}", ["file"], ["talk s", "sustained", "peak", "alerts"])
    grid.padding = (0, 0, 0, 1)
    grid.add_column("keywords", overflow="fold")
    grid.add_column("top moment", overflow="fold")
    for file, summary in calls:
        stress, top = summary["stress"], next(iter(summary["moments"]), None)
        levels = (stress["sustained"], stress["peak"]) if stress else ()
        cells = [Text(f"{level:.0%}", level_colour(level)) for level in levels] or [Text("-")] * 2
        moment = f"{top['start']:.1f} s {top['text'][:MOST_QUOTED]}" if top else ""
        talk, alerts = f"{summary['talk_time']:.1f}", str(summary["alerts"])
        grid.add_row(plain(file), talk, *cells, alerts, plain(keyword_counts(summary)), plain(moment))
    return grid
