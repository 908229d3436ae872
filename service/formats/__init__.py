"""A result in the field's formats. The command line and the service both write them through `render`."""

from importlib.util import find_spec
from typing import Literal, NamedTuple

from stentor.engine.errors import StentorError
from stentor.engine.events import Result
from stentor.service.formats import captions, frames, review, tables
from stentor.service.formats.rttm import rttm
from stentor.service.formats.textgrid import textgrid

Format = Literal["jsonl", "csv", "vtt", "srt", "textgrid", "png", "frames", "summary", "alerts", "rttm"]


class FormatError(StentorError):
    code = "bad_format"


class About(NamedTuple):
    title: str
    suffix: str
    media_type: str
    needs_trace: bool = False  # without the trace, it lacks the Viterbi path
    joins: bool = False  # several results can follow one another in one file


FORMATS: dict[Format, About] = {
    "jsonl": About("JSON Lines", ".jsonl", "application/jsonl", joins=True),
    "csv": About("CSV", ".csv", "text/csv", joins=True),
    "vtt": About("WebVTT", ".vtt", "text/vtt"),
    "srt": About("SRT", ".srt", "application/x-subrip"),
    "textgrid": About("Praat TextGrid", ".TextGrid", "text/plain", needs_trace=True),
    "png": About("PNG plot", ".png", "image/png", needs_trace=True),
    "frames": About("CSV of frames", ".frames.csv", "text/csv", needs_trace=True, joins=True),
    "summary": About("CSV of summaries", ".summary.csv", "text/csv", joins=True),
    "alerts": About("CSV of alerts", ".alerts.csv", "text/csv", joins=True),
    "rttm": About("RTTM", ".rttm", "text/plain", joins=True),
}


def check_installed(format: Format) -> None:
    """Lets a caller refuse before it spends time on recognition."""
    if format == "png" and not find_spec("matplotlib"):
        raise FormatError('a PNG plot needs the `plot` extra: run `pip install ".[plot]"` in Stentor\'s folder')


def render(result: Result, format: Format, file: str | None = None, continued: bool = False) -> bytes:
    """`file` labels a table's rows and titles a plot. With `continued`, a table follows another and has no header."""
    check_installed(format)
    file = file and file.encode(errors="replace").decode()  # a path need not be valid Unicode
    match format:
        case "jsonl":
            return tables.json_lines(result, file)
        case "csv":
            return tables.csv_table(result, file, header=not continued).encode()
        case "frames":
            if "trace" not in result and "traces" not in result:
                raise FormatError("a table of frames needs the trace: set the option `trace`, and leave `stress` on")
            return frames.frame_table(result, file, header=not continued).encode()
        case "summary":
            return review.summary_table(result, file, header=not continued).encode()
        case "alerts":
            return review.alert_table(result, file, header=not continued).encode()
        case "rttm":
            return rttm(result, file).encode()
        case "vtt":
            return captions.webvtt(result).encode()
        case "srt":
            return captions.subrip(result).encode()
        case "textgrid":
            return textgrid(result).encode()
        case "png":
            from stentor.service.formats.plot import png

            return png(result, file)
