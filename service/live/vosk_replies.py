"""A stream's events, as the replies that Vosk would give."""

from statistics import fmean
from typing import Any

from stentor.engine.events import Event, Speaker
from stentor.engine.text.normalization import word_key
from stentor.service.live.messages import later

UNKNOWN = "[unk]"

Reply = dict[str, Any]


class Replies:
    def __init__(self) -> None:
        self.words, self.alternatives = True, False
        self.unmatched = ""  # the text of speech that matches nothing
        self.offset, self.transcribes = 0.0, False
        self._finals: list[Reply] = []
        self._notices: dict[str, list[Reply]] = {}  # alerts and keywords, which go out with the next reply
        self._partial = ""
        self._speaker: Speaker | None = None

    def take(self, event: Event) -> None:
        if event["type"] == "partial":
            self._partial, self._speaker = "" if self.transcribes else event["text"], event["speaker"]
        elif event["type"] in ("alert", "keyword"):
            self._notices.setdefault(f"{event['type']}s", []).append(later(event, self.offset))
        elif event["type"] in ("final", "done"):
            self._partial, self._speaker = "", None
            if event["type"] == "final":
                self._finals.append(later(event, self.offset))

    def progress(self) -> Reply:
        """The reply to audio."""
        if self._finals:
            return self.result()
        return {"partial": self._partial} | ({"speaker": self._speaker} if self._speaker else {}) | self._take_notices()

    def result(self) -> Reply:
        """One result for all the utterances that have ended since the last, since a long message may end several."""
        finals, self._finals = self._finals, []
        words = [word for final in finals for word in self._words_of(final)]
        reply: Reply = {"result": words} if words and self.words else {}
        reply["text"] = " ".join(word["word"] for word in words)
        if self.alternatives:
            reply = {"alternatives": self._ranked(reply, finals)}
        if finals:
            reply |= {"stress": finals[-1]["stress"], "speaker": finals[-1]["speaker"], "utterances": finals}
        return reply | self._take_notices()

    def _words_of(self, final: Reply) -> list[Reply]:
        unmatched = [final | {"word": self.unmatched, "confidence": _confidence(final)}] if self.unmatched else []
        return [
            {"conf": word["confidence"], "end": word["end"], "start": word["start"], "word": word["word"]}
            for word in _spoken(final) or unmatched
        ]

    def _ranked(self, best: Reply, finals: list[Reply]) -> list[Reply]:
        """The others differ in the last utterance. Rejected speech has none, or a client might act on one."""
        if not finals:
            return [best | {"confidence": 1.0}]
        *earlier, last = finals
        before = [word["word"] for final in earlier for word in self._words_of(final)]
        others = last.get("alternatives", [])[1:] if last["words"] and "transcript" not in last else []
        return [
            best | {"confidence": _confidence(last)},
            *(other | {"text": " ".join([*before, other["text"]])} for other in others),
        ]

    def _take_notices(self) -> Reply:
        notices, self._notices = self._notices, {}
        return notices


def _spoken(final: Reply) -> list[Reply]:
    """Vosk's dictation has no capitals or punctuation."""
    if "transcript" not in final:
        return list(final["words"])
    words = (word | {"word": word_key(word["word"])} for word in final["transcript_words"])
    return [word for word in words if any(map(str.isalnum, word["word"]))]


def _confidence(final: Reply) -> float:
    """Vosk always gives one, and is as a rule sure of `[unk]` and of no words."""
    if words := final.get("transcript_words"):
        return round(fmean(word["confidence"] for word in words), 3)
    return float(final["confidence"]) if final["words"] else 1.0
