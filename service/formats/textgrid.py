"""Praat's TextGrid, in its long text form."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from stentor.engine.events import Result, Trace, Word
from stentor.service.formats.tracks import Track, tracks_of

Span = tuple[float, float, str]
Fields = dict[str, float | str]
Tier = tuple[str, str, list[Fields]]  # class, name, items

_ITEMS = {"IntervalTier": "intervals", "TextTier": "points"}


def textgrid(result: Result) -> str:
    end = max(round(result["duration"], 6), 0.001)  # Praat refuses an empty time domain
    tiers = [
        (kind, f"{track.label} {name}".strip(), items)
        for track in tracks_of(result)
        for kind, name, items in _tiers(track, result, end)
    ]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_fields({"xmin": 0, "xmax": end}, 0)]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (kind, name, items) in enumerate(tiers, 1):
        lines += [f"    item [{number}]:", *_fields({"class": kind, "name": name, "xmin": 0, "xmax": end}, 8)]
        lines.append(f"        {_ITEMS[kind]}: size = {len(items)}")
        for position, item in enumerate(items, 1):
            lines += [f"        {_ITEMS[kind]} [{position}]:", *_fields(item, 12)]
    return "".join(f"{line} \n" if " = " in line else f"{line}\n" for line in lines)  # as Praat spaces it


def _tiers(track: Track, result: Result, end: float) -> Iterator[Tier]:
    heard = track.utterances
    spans = {
        "utterances": [(each["start"], each["end"], each["text"] or "<unk>") for each in heard],
        "words": _words(word for each in heard for word in each["words"]),
    }
    if any("transcript" in each for each in heard):
        spans["transcript"] = [(each["start"], each["end"], each.get("transcript", "")) for each in heard]
        spans["transcript words"] = _words(word for each in heard for word in each.get("transcript_words", []))
    if any("intent" in each for each in heard):
        spans["intent"] = [(each["start"], each["end"], intent) for each in heard if (intent := each.get("intent"))]
    if any("keywords" in each for each in heard):
        spans["keywords"] = _words(word for each in heard for word in each.get("keywords", []))
    if any("voice" in each for each in heard):
        spans["voice"] = [(u["start"], u["end"], str(voice)) for u in heard if (voice := u.get("voice")) is not None]
    if any(each["speaker"] for each in heard):
        spans["speaker"] = [
            (each["start"], each["end"], each["speaker"]["name"] or "<unk>") for each in heard if each["speaker"]
        ]
    if result["styles"]:
        judged = [(each["start"], each["end"], each["stress"]) for each in heard if each["stress"]]
        spans["style"] = [(start, stop, stress["style"]) for start, stop, stress in judged]
        spans["level"] = [(start, stop, f"{stress['level']:.2f}") for start, stop, stress in judged]
    if track.trace:
        spans["path"] = list(_runs(track.trace, result["styles"], result["frame_step"]))
    for name, labelled in spans.items():
        yield "IntervalTier", name, list(_tiled(labelled, end))
    if result["styles"]:
        yield "TextTier", "alerts", [{"number": min(each["time"], end), "mark": each["state"]} for each in track.alerts]


def _words(words: Iterable[Word]) -> list[Span]:
    return [(word["start"], word["end"], word["word"]) for word in words]


def _runs(trace: Trace, styles: list[str], step: float) -> Iterator[Span]:
    first = 0
    for channel, frames in groupby(trace["path"]):
        stop = first + len(list(frames))
        if channel >= 0:
            yield trace["start"] + first * step, trace["start"] + stop * step, styles[channel]
        first = stop


def _tiled(spans: list[Span], end: float) -> Iterator[Fields]:
    """A tier's intervals must cover its time domain, with no gap, overlap or empty interval."""
    reached = 0.0
    for start, stop, text in spans:
        start, stop = max(round(start, 6), reached), min(round(stop, 6), end)
        if start < stop:
            if reached < start:
                yield {"xmin": reached, "xmax": start, "text": ""}
            yield {"xmin": start, "xmax": stop, "text": text}
            reached = stop
    if reached < end:
        yield {"xmin": reached, "xmax": end, "text": ""}


def _fields(fields: Fields, indent: int) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, str):
            written = '"' + " ".join(value.split()).replace('"', '""') + '"'
        else:
            written = f"{value:.6f}".rstrip("0").rstrip(".")
        yield f"{' ' * indent}{name} = {written}"
