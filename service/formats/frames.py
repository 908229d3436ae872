"""One frame of the trace a row. Outside speech, every measure is missing."""

from collections.abc import Iterator

from stentor.engine.events import Result, Trace, Utterance
from stentor.service.formats.tables import Cells, csv_of
from stentor.service.formats.tracks import tracks_of

COLUMNS = ("file", "track", "time", "utterance", "voice", "speaker", "pitch", "intensity", "style", "level")


def frame_table(result: Result, file: str | None, header: bool) -> str:
    columns = [*COLUMNS, *(f"p_{style}" for style in result["styles"])]
    rows = (
        [file, track.number, *cells]
        for track in tracks_of(result)
        if track.trace
        for cells in _rows(track.trace, track.utterances, result["styles"], result["frame_step"])
    )
    return csv_of(columns if header else None, rows)


def _rows(trace: Trace, utterances: list[Utterance], styles: list[str], step: float) -> Iterator[Cells]:
    number = 0
    for frame, (channel, level, scores) in enumerate(zip(trace["path"], trace["level"], trace["scores"], strict=True)):
        time = trace["start"] + frame * step
        while number < len(utterances) and utterances[number]["end"] <= time + step / 2:
            number += 1
        is_inside = number < len(utterances) and utterances[number]["start"] <= time + step / 2
        said: Cells = [number, *_of_utterance(utterances[number], time, step)] if is_inside else [None] * 5
        stress: Cells = [styles[channel], level, *scores] if channel >= 0 else [None] * (2 + len(styles))
        yield [round(time, 3), *said, *stress]


def _of_utterance(utterance: Utterance, time: float, step: float) -> Cells:
    cells: Cells = [utterance.get("voice"), utterance["speaker"]["name"] if utterance["speaker"] else None]
    if "prosody" not in utterance or "frames" not in utterance["prosody"] or step < 1e-6:
        return [*cells, None, None]
    frames, place = utterance["prosody"]["frames"], round(time / step) - round(utterance["start"] / step)
    return cells + [row[place] if 0 <= place < len(row) else None for row in (frames["pitch"], frames["intensity"])]
