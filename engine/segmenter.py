"""Cuts a stream's frames into utterances: at endpoints, after wake phrases, around bursts, where the speaker
changes, and when speech runs long.

A cut may lie in the past. What came before it is then searched by itself, and the stream's search starts again there.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stentor.engine.arrays import Floats, Records
from stentor.engine.bursts import LEVEL_SECONDS, Bursts
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.endpointing import best_pause
from stentor.engine.decoder.hypothesis import Decoding, Segment
from stentor.engine.decoder.lattice import LEAD_IN, along, decoding_of, part_of
from stentor.engine.decoder.search import POLL_STEP, SETTLE, Search
from stentor.engine.decoder.second_pass import Rescoring, search_again
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.decoder.viterbi import CHANGED, ENDPOINT, SPOTTED
from stentor.engine.features.levels import Levels
from stentor.engine.model import Diarizer, Scores
from stentor.engine.options import LONGEST_UTTERANCE
from stentor.engine.outbox import Outbox
from stentor.engine.partial_results import PartialResults
from stentor.engine.recent import Recent
from stentor.engine.speakers.roster import Roster
from stentor.engine.spotting import CONTEXT, Spotter, end_of
from stentor.engine.turns import Turns, with_edges
from stentor.engine.windows import CHECK_SECONDS, LONG_SECONDS, windows_of

BLOCK_SECONDS = 0.96  # the most that it takes at once
KEPT_SECONDS = LONGEST_UTTERANCE + BLOCK_SECONDS + max(LEAD_IN, CONTEXT) + 1
PAUSE_WIDTH = 0.5  # seconds
CUT_RANGE = (0.5, 0.125)  # of the longest utterance, back from its end; a keyword that is not yet judged lies after
WAKE_TAIL = 0.24  # seconds in which the sound of a wake phrase may die away
PLAUSIBLE_WAKE = 0.02  # the first pass's confidence, where a second pass will have the last word


class Segmenter:
    """Of the frames from `first_frame` on. Nothing here depends on what a second pass finds."""

    def __init__(
        self,
        configuration: Configuration,
        outbox: Outbox,
        diarizer: Diarizer | None,
        first_frame: int,
        wake_end: int | None,
    ) -> None:
        model = configuration.model
        self._outbox, self._unit_scores = outbox, model.acoustics.unit_scores
        self._recent = Recent(model, KEPT_SECONDS, first_frame)
        self._turns = diarizer and Turns(diarizer, self._recent.frames, model.acoustics.frame_step, KEPT_SECONDS)
        self._spotter = Spotter(self._recent.segment, model.second_pass is not None)
        self._levels = Levels(model.rate, model.acoustics.frame_step, first_frame, LEVEL_SECONDS)
        self._bursts = Bursts(self._levels.smoothed, model.acoustics.frame_step, self._recent.segment)
        self._no_scores = np.zeros((0, len(model.acoustics.topology.log_transitions), len(model.styles)), np.float32)
        self.wake_end = wake_end  # the first pass's latest
        self._configuration = configuration
        self._waiting: Configuration | None = None
        self._adopt(configuration, first_frame)

    @property
    def latest(self) -> Configuration:
        return self._waiting or self._configuration

    @property
    def is_urgent(self) -> bool:
        return self._spots or self._search.is_pausing

    def hear(self, samples: Floats, spectrum: Floats, scores: Scores) -> None:
        self._recent.append(samples, spectrum, scores.frames, self._search.origin)
        self._levels.hear(samples)
        self._decode(scores.units)

    def close(self) -> None:
        """End the utterance in progress."""
        while True:
            self._advance(self._no_scores, finish=True)
            self._act(ENDPOINT, has_burst=False, is_closing=True)
            if self._search.origin == self._search.frame:
                return

    def switch(self, configuration: Configuration) -> None:
        """At once, or after the utterance in progress."""
        self._waiting = configuration
        if configuration.options.prosody:
            self._recent.keep_samples(self._search.origin)
        if not len(self._search.leader()[0].units):
            self.close()
        elif _needs_spectra(configuration.roster):
            self._recent.keep_spectra()

    def rewrite(self, change: Callable[[Records], None]) -> None:
        """Has `change` alter the frames of the utterance in progress, and some before it."""
        self._recent.rewrite(self._search.origin, change)

    def can_take(self, roster: Roster | None) -> bool:
        """Whether all that these speakers need has been kept of the utterance in progress."""
        return self._recent.has_spectra or not _needs_spectra(roster)

    def set_roster(self, roster: Roster | None) -> None:
        self._configuration = replace(self._configuration, roster=roster)
        self._waiting = self._waiting and replace(self._waiting, roster=roster)
        self._start_reporting()

    def _adopt(self, configuration: Configuration, first_frame: int) -> None:
        self._configuration, self._waiting = configuration, None
        if _needs_spectra(configuration.roster):
            self._recent.keep_spectra()
        if configuration.options.prosody:
            self._recent.keep_samples(first_frame)
        self._search, self._committed = Search(configuration.space, first_frame, levels=self._levels.raw), first_frame
        self._start_reporting()

    def _start_reporting(self) -> None:
        configuration, live = self._configuration, self._outbox.live
        self._spots = bool(configuration.options.keywords or configuration.options.wake)
        self._follows_turns = configuration.options.diarize or configuration.roster is not None
        self._search.report(words=live, speaker=live and configuration.roster is not None, keywords=self._spots)
        self._partials = PartialResults(configuration, self._search, self._recent.segment, self.wake_end)

    def _decode(self, scores: Floats) -> None:
        while len(scores):
            search = self._search
            to_look = self._turns.wait(search) if self._turns and self._follows_turns else None
            period = search.space.frames(CHECK_SECONDS)
            to_check = period - (search.frame - search.origin) % period
            most = min(to_look or to_check, to_check)
            wait = self._bursts.wait(scores[:most], search) if search.graph.has_grammar else 0
            reason, taken = self._advance(scores[: wait or most])
            if taken == to_check and reason != ENDPOINT:
                self._check_stress()
            if reason or taken in (wait, to_look):
                self._act(reason, has_burst=taken == wait, has_look=taken == to_look)
            scores = scores[taken:]

    def _advance(self, scores: Floats, finish: bool = False) -> tuple[int, int]:
        progress = self._search.advance(scores, finish)
        self._outbox.trace(self._configuration, self._committed, progress)
        self._committed += len(progress.path)
        return progress.reason, progress.taken

    def _act(self, reason: int, has_burst: bool, has_look: bool = False, is_closing: bool = False) -> None:
        configuration, search, space = self._configuration, self._search, self._configuration.space
        if reason == CHANGED and (latest := self._partials.latest(self._outbox.end)):
            self._outbox.put(latest)
        pause = self._pause() if reason == ENDPOINT and not (is_closing or search.ended_early) else None
        has_ended = reason == ENDPOINT and pause is None
        if reason in (SPOTTED, ENDPOINT) and (
            wake_end := self._spot(search.frame - space.frames(SETTLE) * (not has_ended))
        ):
            self.wake_end = wake_end
            self._cut(wake_end)
        elif (
            (has_burst or has_ended)
            and search.graph.has_grammar
            and (burst := self._bursts.command(configuration, search, has_ended))
        ):
            self._cut(*burst.extent, burst)
        elif (has_look or reason == ENDPOINT) and (change := self._change(has_ended)) is not None:
            self._cut(change)
        elif pause is not None:
            self._cut(pause)
        elif has_ended:
            segment = self._so_far(search.frame)
            if search.ended_early:
                following = self._recent.samples(search.frame, search.frame + space.topology.delay)
                segment = segment._replace(following=following)
            self._report(decoding_of(search, segment, configuration.options.alternatives), search.frame)
            self._restart(search.frame)

    def _change(self, has_ended: bool) -> int | None:
        turns = self._turns if self._follows_turns else None
        return turns.change(self._configuration, self._search, has_ended) if turns else None

    def _check_stress(self) -> None:
        """Long speech is reported as it goes while it sounds stressed, so that an alert need not wait for its end."""
        configuration, search, space = self._configuration, self._search, self._configuration.space
        options = configuration.options
        if not (options.alert and options.stress) or search.frame - search.origin < space.frames(LONG_SECONDS):
            return
        path, turns = search.leader()[0], self._turns if options.diarize else None
        if turns:
            path = part_of(path, path.first, max(min(path.stop, turns.settled(space)), path.first))
        if len(path.units) < space.frames(LONG_SECONDS):
            return
        latest = part_of(path, path.stop - space.frames(CHECK_SECONDS), path.stop)
        windows = windows_of(configuration, along(latest, self._recent.segment(latest.first, latest.stop)), None)
        if any(window.level >= options.alert.threshold for window in windows):
            segment = self._so_far(search.frame)
            speech = along(path, segment)
            voice = turns.guess(speech) if turns else None
            so_far = Decoding(segment, None, {}, speech, (), False, -math.inf, voice=voice, is_unfinished=True)
            self._outbox.report(configuration, so_far, path.stop)

    def _spot(self, until: int) -> int | None:
        """Reports the keywords that have ended by then. Returns the end of a wake phrase among them."""
        configuration, search = self._configuration, self._search
        if not self._spots or (window := self._spotter.window(search, until)) is None:
            return None
        self._outbox.report(configuration, window, search.frame)
        thresholds = configuration.wake_thresholds
        if configuration.model.second_pass:
            thresholds = dict.fromkeys(thresholds, PLAUSIBLE_WAKE)
        if not (found := configuration.confirmed(window.keywords, thresholds)) or window.filler is None:
            return None
        end, speech = end_of(found[-1][0], configuration.space.topology), window.filler
        tail = np.append(speech.units[end - speech.segment.first :], SILENCE)[: configuration.space.frames(WAKE_TAIL)]
        is_quiet = (tail == SILENCE)[: search.frame - end]
        return end + int(is_quiet.argmax()) if is_quiet.any() else end

    def _pause(self) -> int | None:
        """Where to cut, if the search has stopped only because the speech has gone on for too long."""
        search, space = self._search, self._configuration.space
        longest = space.endpointing.longest
        if search.frame - search.origin < space.frames(longest - POLL_STEP):
            return None
        path = search.leader()[0]
        if search.frame - path.first < space.frames(longest - POLL_STEP) or search.due() <= search.frame:
            return None
        first, stop = (search.frame - space.frames(longest * share) for share in CUT_RANGE)
        in_word = np.zeros(search.frame - path.first, bool)
        for word in path.words:
            in_word[word.first + 1 : word.stop] = True
        scores = self._unit_scores(self._recent.frames(first, stop))
        return first + best_pause(scores, in_word[first - path.first : stop - path.first], space.frames(PAUSE_WIDTH))

    def _cut(self, first: int, stop: int | None = None, between: Decoding | None = None) -> None:
        """End the utterance at frame `first`, and go on from there, or from `stop` if another lies between."""
        configuration, stop = self._configuration, stop or first
        if between:
            self._spot(stop)
        if len((segment := self._so_far(first)).frames):
            rescoring = Rescoring(segment, self._unit_scores)
            before = search_again(configuration.space, rescoring, configuration.options.alternatives)
            self._report(before, first)
        if between:
            self._report(between, stop)
        since = self._recent.frames(stop, self._search.frame)
        self._restart(stop)
        self._decode(self._unit_scores(since))

    def _report(self, decoding: Decoding, stop: int) -> None:
        """Without `diarize`, voices serve only to find changes, so a lone command is not worth learning from."""
        configuration, turns, speech = self._configuration, self._turns, decoding.best
        diarize = configuration.options.diarize
        if turns and speech and (diarize or turns.has_looked_at(speech)) and _is_speech(configuration, decoding):
            voice = turns.voice(speech)
            if diarize:
                turn = with_edges(decoding, self._levels.raw, configuration.space.frame_step)
                decoding = replace(decoding, voice=voice, turn=range(turn.start, min(turn.stop, stop)))
        self._outbox.report(configuration, decoding, stop)

    def _so_far(self, stop: int) -> Segment:
        search = self._search
        first = max(search.origin, search.earliest - search.space.frames(LEAD_IN))
        return self._recent.segment(min(first, stop), stop, with_samples=True)

    def _restart(self, frame: int) -> None:
        if self._waiting:
            self._adopt(self._waiting, frame)
        else:
            self._search.restart(frame)
            self._committed = frame
            self._start_reporting()


def _is_speech(configuration: Configuration, decoding: Decoding) -> bool:
    return any(path and configuration.model.confidence.is_speech(path) for path in (decoding.filler, decoding.match))


def _needs_spectra(roster: Roster | None) -> bool:
    return roster is not None and roster.model.needs_spectrum
