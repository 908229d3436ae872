"""Utterances and alerts as lines for people."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from stentor.clients.terminal import plain
from stentor.engine.events import Alert, Figures, Prosody, Result, Speaker, Summary, Utterance, Word

# Okabe and Ito's colours, which stay apart under colour blindness. Every colour comes with a name or a figure.
_STYLE_COLOURS = ("#56b4e9", "#d55e00", "#cc79a7", "#f0e442", "#0072b2", "#009e73", "#e69f00")
CALM, STRESSED = _STYLE_COLOURS[:2]
_INDENT = " " * 17


def style_colour(channel: int) -> str:
    return _STYLE_COLOURS[channel % len(_STYLE_COLOURS)]


def level_colour(level: float) -> str:
    return STRESSED if level >= 0.5 else CALM


def speaker_label(speaker: Speaker) -> Text:
    if speaker["name"] is None:
        return Text("unknown speaker", "dim")
    return Text.assemble(plain(speaker["name"]), (f" {speaker['confidence']:.0%}", "dim"))


def utterance_lines(utterance: Utterance, styles: Sequence[str]) -> Text:
    words = Text("(no match)", "dim italic")
    if utterance["text"]:
        words = Text.assemble(plain(utterance["text"], "bold"), (f" {utterance['confidence']:.0%}", "dim"))
    elif utterance.get("transcript"):
        words = plain(utterance["transcript"])
    words.pad_right(max(0, 28 - words.cell_len))
    fields = [Text(f"{utterance['start']:7.2f}-{utterance['end']:<7.2f}", "dim"), words]
    if stress := utterance["stress"]:
        style = plain(stress["style"], style_colour(styles.index(stress["style"])))
        style.pad_right(max(0, 9 - style.cell_len))
        fields += [style, Text(f"stress {stress['level']:4.0%}", level_colour(stress["level"]))]
    if (voice := utterance.get("voice")) is not None:
        fields.append(Text(f"voice {voice}"))
    if speaker := utterance["speaker"]:
        fields.append(speaker_label(speaker))
    if "track" in utterance:
        fields.append(Text(f"track {utterance['track']}", "dim"))
    slots, values = utterance.get("slots", {}), utterance.get("values", {})
    details = {
        "transcript": [utterance["transcript"]] if utterance["text"] and utterance.get("transcript") else [],
        "intent": [intent] if (intent := utterance.get("intent")) else [],
        "slots": [f"{name}={value}" for name, value in slots.items()],
        "values": [f"{name}={value}" for name, value in values.items()] if values != slots else [],
        "keywords": [f"{hit['word']} at {hit['start']:.2f} s" for hit in utterance.get("keywords", [])],
        "prosody": _prosody(utterance["prosody"]) if "prosody" in utterance else [],
        "alternatives": [f"{other['text']} {other['confidence']:.0%}" for other in utterance.get("alternatives", [])],
    }
    lines = [Text("  ").join(fields)]
    lines += [
        Text.assemble((f"{_INDENT}{heading}: ", "dim"), plain(", ".join(items)))
        for heading, items in details.items()
        if items
    ]
    return Text("\n").join(lines)


def _prosody(prosody: Prosody) -> list[str]:
    pitch, relative = prosody["pitch"], prosody["relative_intensity"]
    return [
        *([] if pitch is None else [f"{pitch:.0f} Hz over {prosody['pitch_range']} semitones"]),
        f"{prosody['intensity']} dBFS" + ("" if relative is None else f" ({relative:+} dB)"),
        f"{prosody['rate']:.1f} syllables/s",
    ]


def summary_line(title: str, figures: Figures) -> Text:
    items = [f"{figures['talk_time']:.1f} s of speech"]
    if stress := figures["stress"]:
        items += [f"sustained stress {stress['sustained']:.0%}", f"peak {stress['peak']:.0%}"]
        items += [f"alerts {figures['alerts']}"] * bool(figures["alerts"])
    return plain(f"{title:>{len(_INDENT) - 2}}  {', '.join(items)}", "dim")


def summary_lines(summary: Summary) -> Iterator[Text]:
    """None for one utterance, whose own line says it all."""
    if summary["utterances"] > 1:
        yield summary_line("in all", summary)
        for track in summary.get("tracks", []):
            yield summary_line(f"track {track['track']}", track)
        for voice in summary.get("voices", []):
            yield summary_line(f"voice {voice['voice']} {voice['speaker'] or ''}".strip(), voice)


def alert_line(alert: Alert) -> Text:
    colour = STRESSED if alert["state"] == "raised" else CALM
    time = f"{alert['time']:7.2f}".ljust(len(_INDENT))
    fields = [Text(f"stress alert {alert['state']}", f"bold {colour}")]
    if "start" in alert:
        fields.append(Text(f"{alert['start']:.2f}-{alert['end']:.2f}", "dim"))
    if name := alert.get("speaker"):
        fields.append(plain(name))
    numbers = {"voice": alert.get("voice"), "track": alert.get("track")}
    fields += [Text(f"{name} {number}", "dim") for name, number in numbers.items() if number is not None]
    if alert["state"] == "raised" and (text := alert.get("text")):
        fields.append(plain(f'"{text}"'))
    return Text.assemble((time, "dim"), Text("  ").join(fields))


def keyword_line(keyword: Word) -> Text:
    time = f"{keyword['start']:7.2f}".ljust(len(_INDENT))
    return Text.assemble(
        (f"{time}keyword ", "dim"), plain(keyword["word"], "bold"), (f" {keyword['confidence']:.0%}", "dim")
    )


def result_lines(result: Result) -> Iterator[Text]:
    timed = [(utterance["start"], utterance_lines(utterance, result["styles"])) for utterance in result["utterances"]]
    timed += [(alert["time"], alert_line(alert)) for alert in result["alerts"]]
    yield from (line for _, line in sorted(timed, key=lambda entry: entry[0]))
    yield from summary_lines(result["summary"])
    if not timed:
        yield Text(f"{_INDENT}no speech in {result['duration']:.1f} s", "dim italic")
