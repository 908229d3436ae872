"""Turns the search's paths into partial and final results."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stentor.engine.arrays import Doubles
from stentor.engine.decoder.compiled_grammar import Language
from stentor.engine.decoder.history import History
from stentor.engine.decoder.search import Path, PathWord, Search
from stentor.engine.decoder.second_pass import search_again, stretches
from stentor.engine.decoder.traceback import Ending
from stentor.engine.directed.directed_model import DirectedModel
from stentor.engine.events import Alternative, FinalEvent, PartialEvent, Speaker, Stress, Word
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.model import Heard, Model, Span
from stentor.engine.options import Options
from stentor.engine.speakers.roster import Roster

TIE = 1e-3
KEYWORD_CONFIDENCE = 0.6  # the default: running speech offers a keyword far more chances to be wrong


@dataclass(frozen=True, eq=False)
class Setup:
    """What a recognizer fixes for its streams."""

    model: Model
    options: Options
    language: Language
    roster: Roster | None  # None while nobody is enrolled
    stressed: Doubles  # 1 for each stressed channel


class Reporter:
    """Reports on one utterance."""

    def __init__(self, setup: Setup, search: Search, frames: History, spectra: History | None) -> None:
        self._setup, self._model, self._search = setup, setup.model, search
        self._frames, self._spectra = frames, spectra
        self._arcs = search.graph.arcs
        chosen = setup.options.min_confidence
        self._floor = self._model.min_confidence if chosen is None else chosen
        self._keyword_floor = KEYWORD_CONFIDENCE if chosen is None else chosen
        self._speaker: Speaker | None = None
        self._next_guess = search.first_guess
        self._directing: Doubles | None = None  # the styles that chose a second pass's channel
        self._shown: object = ("", [], None)

    def partial(self, duration: float) -> PartialEvent | None:
        """The best hypothesis so far, unless it says nothing new."""
        path, outside = self._search.leader()
        length = len(path.units)
        if not length:
            return None
        if self._setup.roster and length >= self._next_guess:
            self._speaker = self._setup.roster.identify(self._heard(path, []))
            self._next_guess <<= (length // self._next_guess).bit_length()  # keeps the work linear in the length
        keywords = [self._text(words) for words in self._keyword_runs(path)] if outside else []
        text = " ".join(keywords) if self._setup.language.keywords_only else "" if outside else self._text(path.words)
        before, self._shown = self._shown, (text, keywords, self._speaker and self._speaker["name"])
        if before == self._shown:
            return None
        start, end = self._seconds(path.first, duration), self._seconds(path.first + length, duration)
        event: PartialEvent = {"type": "partial", "start": start, "end": end, "text": text, "speaker": self._speaker}
        if self._setup.options.keywords:
            event["keywords"] = keywords
        return event

    def finals(self, duration: float) -> list[FinalEvent]:
        """The utterance that has ended. If a wait for more words did not pay, its parts are heard one by one."""
        search, model = self._search, self._model
        whole = self._final(duration)
        if whole is None or len(cuts := stretches(search, model.frame_step)) == 1:
            return [whole] if whole else []
        parts = []
        for first, stop in cuts:
            frames = self._frames.rows(np.arange(first, stop))
            again = search_again(search.graph, model, frames, first, model.unit_scores)
            if part := Reporter(self._setup, again, self._frames, self._spectra)._final(duration):
                parts.append(part)
        if not whole["text"]:
            return parts or [whole]
        # A match gives way only to parts that explain more of the speech, and not much less surely.
        matched = [part for part in parts if part["text"]]
        fuller = sum(len(part["words"]) for part in matched) > len(whole["words"])
        credible = math.prod(part["confidence"] for part in matched) > whole["confidence"] / 2
        return parts if fuller and credible else [whole]

    def _final(self, duration: float) -> FinalEvent | None:
        """None if what ended was not speech."""
        options, language = self._setup.options, self._setup.language
        if isinstance(self._model, DirectedModel):
            self._search, self._directing = self._model.second_pass(self._search, self._frames)
        complete, outside = self._search.endings()
        match = self._match(complete, outside) if complete else None
        heard: Heard | None
        if match and match.confidence >= self._floor:
            path, heard = match.path, match.heard
        else:
            path = self._search.path(outside.link, outside.arc)
            heard = self._heard(path, []) if len(path.units) else None
        if heard is None or not self._model.is_speech(heard):
            return None

        styles, speaker = self._voice(heard)
        event: FinalEvent = {
            "type": "final",
            "start": self._seconds(path.first, duration),
            "end": self._seconds(path.first + len(path.units), duration),
            "text": "",
            "confidence": 0.0,
            "words": [],
            "stress": self._stress(heard, styles) if styles is not None else None,
            "speaker": speaker,
        }
        if match and heard is match.heard:
            spans = zip(heard.words, match.word_confidences, strict=True)
            event["words"] = [self._word(path, span, confidence, duration) for span, confidence in spans]
            event["confidence"] = round(match.confidence, 3)
        if options.keywords:
            event["keywords"] = self._keywords(self._search.path(outside.link, outside.arc), duration)
            if language.keywords_only:
                event["words"] = event["keywords"]
                event["confidence"] = min((word["confidence"] for word in event["words"]), default=0.0)
        event["text"] = " ".join(word["word"] for word in event["words"])
        if language.slots:
            event["slots"] = language.slots([span.word for span in heard.words]) if heard.words else {}
        if options.alternatives:
            event["alternatives"] = match.alternatives if match else []
        return event

    def _voice(self, heard: Heard) -> tuple[Doubles | None, Speaker | None]:
        """A known speaker's calm voice helps to tell the style."""
        roster = self._setup.roster
        speaker = roster.identify(heard) if roster else None
        if not self._setup.options.stress:
            return None, speaker
        if self._directing is not None:
            return self._directing, speaker
        baseline = roster.baseline(speaker["name"]) if roster and speaker and speaker["name"] is not None else None
        return self._model.style_probabilities(heard, baseline), speaker

    def _match(self, complete: list[Ending], outside: Ending) -> "_Match | None":
        path = self._search.path(complete[0].link, complete[0].arc)
        if not len(path.units):
            return None
        losses = {self._text(path.words): 0.0}
        for loss, arcs in self._search.alternatives(path, complete):
            losses.setdefault(" ".join(self._arcs[arc].word for arc in arcs), loss)
            if len(losses) >= self._setup.options.alternatives and max(losses.values()) > TIE:
                break
        # A text that ties sounds the same, as "two" and "2" do, and casts no doubt on what was heard.
        lead = min((loss for loss in losses.values() if loss > TIE), default=math.inf)
        heard = self._heard(path, path.words, complete[0].score - outside.score, lead)
        confidence, word_confidences = self._model.confidence(heard)
        ranked = _alternatives(losses, confidence)[: self._setup.options.alternatives]
        return _Match(path, heard, confidence, word_confidences, ranked)

    def _keywords(self, path: Path, duration: float) -> list[Word]:
        """Each keyword is judged on its own frames, as though it were the whole utterance."""
        found = []
        for words in self._keyword_runs(path):
            first, stop = words[0].first, words[-1].stop
            if stop > first:
                moved = [word._replace(first=word.first - first, stop=word.stop - first) for word in words]
                part = Path(path.first + first, path.units[first:stop], path.channels[first:stop], moved)
                confidence, _ = self._model.confidence(replace(self._heard(part, moved), spotted=True))
                if confidence >= self._keyword_floor:
                    found.append(self._word(path, Span(self._text(words), first, stop), confidence, duration))
        return found

    def _keyword_runs(self, path: Path) -> Iterator[Sequence[PathWord]]:
        first = 0
        for stop, word in enumerate(path.words, 1):
            if self._arcs[word.arc].target == self._search.graph.outside:
                yield path.words[first:stop]
                first = stop

    def _heard(self, path: Path, words: Sequence[PathWord], margin: float = 0.0, lead: float = math.inf) -> Heard:
        numbers = np.arange(path.first, path.first + len(path.units))
        spans = [Span(self._arcs[word.arc].word, word.first, word.stop) for word in words]
        heard = Heard(self._frames.rows(numbers), path.units, path.channels, spans, margin, lead)
        if self._spectra is None:
            return heard
        ratio = round(self._model.frame_step / FRAME_STEP)
        rows = (numbers[path.channels >= 0, None] * ratio + np.arange(ratio)).ravel()
        return replace(heard, spectrum=self._spectra.rows(rows))

    def _stress(self, heard: Heard, probabilities: Doubles) -> Stress:
        styles = self._model.styles
        counts = np.bincount(heard.channels + 1, minlength=len(styles) + 1)[1:]
        return {
            "style": styles[int(probabilities.argmax())],
            "level": round(float(probabilities @ self._setup.stressed), 4),
            "scores": dict(zip(styles, probabilities.round(4).tolist(), strict=True)),
            "occupancy": dict(zip(styles, (counts / counts.sum()).round(4).tolist(), strict=True)),
        }

    def _word(self, path: Path, span: Span, confidence: float, duration: float) -> Word:
        start, end = self._seconds(path.first + span.first, duration), self._seconds(path.first + span.stop, duration)
        return {"word": span.word, "start": start, "end": end, "confidence": round(float(confidence), 3)}

    def _text(self, words: Sequence[PathWord]) -> str:
        return " ".join(self._arcs[word.arc].word for word in words)

    def _seconds(self, frame: int, duration: float) -> float:
        return round(min(frame * self._model.frame_step, duration), 3)


@dataclass(frozen=True, eq=False)
class _Match:
    """The best way to read the utterance as the grammar, whether or not it is then accepted."""

    path: Path
    heard: Heard
    confidence: float
    word_confidences: Sequence[float]
    alternatives: list[Alternative]


def _alternatives(losses: dict[str, float], confidence: float) -> list[Alternative]:
    """The others fall short of the best text's confidence by what they lose, and share no more than it leaves."""
    shares = [confidence * math.exp(-loss) for loss in losses.values()]
    scale = min(1.0, (1 - confidence) / max(sum(shares[1:]), 1e-9))
    shares[1:] = [share * scale for share in shares[1:]]
    return [{"text": text, "confidence": round(share, 3)} for text, share in zip(losses, shares, strict=True)]
