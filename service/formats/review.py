"""Tables for whoever reviews calls: a result's summaries, and its alerts."""

from collections.abc import Iterator

from stentor.engine.events import Figures, Result
from stentor.service.formats.tables import Cells, csv_of
from stentor.service.formats.tracks import episodes

SUMMARY_COLUMNS = (
    *("file", "track", "voice", "speaker", "duration", "talk_time", "utterances", "mean", "sustained", "peak"),
    *("alerts", "keywords", "top_start", "top_end", "top_text"),
)
ALERT_COLUMNS = ("file", "track", "voice", "speaker", "start", "end", "raised", "cleared", "level", "text", "keywords")


def summary_table(result: Result, file: str | None, header: bool) -> str:
    """A row for the whole, and then one for each track and each voice."""
    summary, duration = result["summary"], result["duration"]
    rows = [[file, None, None, None, duration, *_figures(summary)]]
    rows += [[file, each["track"], None, None, duration, *_figures(each)] for each in summary.get("tracks", [])]
    rows += [
        [file, each.get("track"), each["voice"], each["speaker"], duration, *_figures(each)]
        for each in summary.get("voices", [])
    ]
    return csv_of(SUMMARY_COLUMNS if header else None, rows)


def keyword_counts(figures: Figures) -> str:
    return "; ".join(word if count == 1 else f"{word} ({count})" for word, count in figures["keywords"].items())


def _figures(figures: Figures) -> Cells:
    stress, top = figures["stress"], next(iter(figures["moments"]), None)
    return [
        figures["talk_time"],
        figures["utterances"],
        *((stress["mean"], stress["sustained"], stress["peak"]) if stress else (None, None, None)),
        figures["alerts"],
        keyword_counts(figures),
        *((top["start"], top["end"], top["text"]) if top else (None, None, None)),
    ]


def alert_table(result: Result, file: str | None, header: bool) -> str:
    """A row for each alert that was raised."""
    return csv_of(ALERT_COLUMNS if header else None, _alert_rows(result, file))


def _alert_rows(result: Result, file: str | None) -> Iterator[Cells]:
    for raised, cleared in episodes(result["alerts"]):
        yield [
            *(file, raised.get("track"), raised.get("voice"), raised.get("speaker")),
            *(
                raised.get("start"),
                (cleared or raised).get("end"),
                raised["time"],
                cleared["time"] if cleared else None,
            ),
            *(raised["level"], raised.get("text"), "; ".join(each["word"] for each in raised.get("keywords", []))),
        ]
