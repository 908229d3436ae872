"""Accepts or rejects what was decoded, and writes it as a final result."""

import math
from collections.abc import Mapping

import numpy as np

from stentor.engine.arrays import Doubles
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Span
from stentor.engine.events import Alternative, FinalEvent, Speaker, Stress, Word


class Reporter:
    def __init__(self, configuration: Configuration, duration: float) -> None:
        self._configuration, self._model, self._duration = configuration, configuration.model, duration

    def final(self, decoding: Decoding) -> FinalEvent | None:
        """None if it was not speech."""
        options, grammar, match = self._configuration.options, self._configuration.grammar, decoding.match
        confidence, word_confidences = self._model.confidence(match) if match else (0.0, ())
        best = match if match and confidence >= self._configuration.thresholds[0] else decoding.filler
        if best is None or not self._model.confidence.is_speech(best):
            return None

        speaker = self._configuration.roster.identify(best) if self._configuration.roster else None
        styles = self._styles(decoding, best, speaker) if options.stress else None
        event: FinalEvent = {
            "type": "final",
            "start": self._seconds(best.segment.first),
            "end": self._seconds(best.segment.stop),
            "text": "",
            "confidence": 0.0,
            "words": [],
            "stress": self._stress(best, styles) if styles is not None else None,
            "speaker": speaker,
        }
        if best is match:
            event["words"] = [self._word(best, *pair) for pair in zip(best.words, word_confidences, strict=True)]
            event["confidence"] = round(confidence, 3)
        if options.keywords:
            found = self._configuration.confirmed(decoding.keywords)
            event["keywords"] = [self._word(k, Span(k.text, 0, len(k.units)), sure) for k, sure in found]
            if grammar.keywords_only:
                event["words"] = event["keywords"]
                event["confidence"] = min((word["confidence"] for word in event["words"]), default=0.0)
        event["text"] = " ".join(word["word"] for word in event["words"])
        if grammar.meaning:
            meaning = grammar.meaning([span.word for span in best.words]) if best.words else (None, {}, {})
            event["intent"], event["slots"], event["values"] = meaning
        if options.alternatives:
            event["alternatives"] = _alternatives(decoding.losses, confidence)[: options.alternatives]
        return event

    def _styles(self, decoding: Decoding, best: Hypothesis, speaker: Speaker | None) -> Doubles | None:
        """A known speaker's calm voice helps to tell the style."""
        roster, classifier = self._configuration.roster, self._model.style_classifier
        if decoding.styles is not None or classifier is None:
            return decoding.styles
        baseline = roster.baseline(speaker["name"]) if roster and speaker and speaker["name"] is not None else None
        return classifier.probabilities(best, baseline)

    def _stress(self, hypothesis: Hypothesis, probabilities: Doubles) -> Stress:
        styles = self._model.styles
        counts = np.bincount(hypothesis.channels + 1, minlength=len(styles) + 1)[1:]
        return {
            "style": styles[int(probabilities.argmax())],
            "level": round(float(probabilities @ self._configuration.space.stressed), 4),
            "scores": dict(zip(styles, probabilities.round(4).tolist(), strict=True)),
            "occupancy": dict(zip(styles, (counts / counts.sum()).round(4).tolist(), strict=True)),
        }

    def _word(self, hypothesis: Hypothesis, span: Span, confidence: float) -> Word:
        start, end = (self._seconds(hypothesis.segment.first + frame) for frame in (span.first, span.stop))
        return {"word": span.word, "start": start, "end": end, "confidence": round(float(confidence), 3)}

    def _seconds(self, frame: int) -> float:
        return self._configuration.seconds(frame, self._duration)


def _alternatives(losses: Mapping[str, float], confidence: float) -> list[Alternative]:
    """The others fall short of the best text's confidence by what they lose, and share no more than it leaves."""
    shares = [confidence * math.exp(-loss) for loss in losses.values()]
    scale = min(1.0, (1 - confidence) / max(sum(shares[1:]), 1e-9))
    shares[1:] = [share * scale for share in shares[1:]]
    return [{"text": text, "confidence": round(share, 3)} for text, share in zip(losses, shares, strict=True)]
