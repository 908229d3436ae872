"""Models, speakers and option sets, made into recognizers. Every method may block, and is safe in any thread."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Self

import numpy as np

from stentor.engine import Audio, Options, Recognizer, Roster, speaker_model
from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Source
from stentor.engine.errors import AudioError, LimitError, ModelError, OptionsError, StentorError
from stentor.engine.model import Model, SpeakerModel, Turn
from stentor.engine.options import SpeakerMethod
from stentor.engine.speakers.roster import EnrolmentClip, check_one_speaker, enrolment_clip, voiceprint
from stentor.service.catalogue import Catalogue
from stentor.service.errors import StorageError
from stentor.service.settings import Settings
from stentor.service.storage.clips import seconds_of, unpack
from stentor.service.storage.database import Database
from stentor.service.storage.option_sets import OptionSet, OptionSetStore
from stentor.service.storage.speakers import SpeakerInfo, SpeakerStore, checked_name, normal_name

MAX_ENROLMENT_SECONDS = 1200

log = logging.getLogger(__name__)


class RecognizerCache:
    def __init__(self, settings: Settings, warm: bool = False, turn: Turn = nullcontext) -> None:
        self.models = Catalogue(settings, warm)
        self.database = Database(settings)
        self.speakers = SpeakerStore(self.database)
        self.option_sets = OptionSetStore(self.database)
        self._stress, self._turn = settings.stress, turn
        self._rosters: dict[str, tuple[int, Roster]] = {}
        self._enrolling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def recognizer(self, options: Options, model: Model | None = None, skip_unknown: bool = False) -> Recognizer:
        options = self.resolved(options)
        model = model or self.models.get(options.model)
        roster = self.candidates(model, options, skip_unknown)
        options = options.model_copy(update={"stress": options.stress and self._stress, "speakers": None})
        return Recognizer(model, options, roster, turn=self._turn)

    def resolved(self, options: Options) -> Options:
        """The set that `options` name, if any, under their other fields. Its speakers who were deleted are dropped."""
        if options.option_set is None:
            return options
        stored = self.option_sets.get(options.option_set)["options"]
        if stored.get("speakers"):
            stored["speakers"] = list(filter(self.speakers.has, stored["speakers"]))
        return Options.parse(stored).replaced(options.model_dump(exclude_unset=True, exclude={"option_set"}))

    def for_dictation(self, options: Options) -> tuple[Options, list[str]]:
        """Other products' clients expect a transcript if they give no phrases. The warnings say why there is none."""
        if not may_be_dictation(options) or (transcriber := self.models.get(options.model).transcriber) is None:
            return options, []
        try:
            transcriber.load()
        except ModelError as error:
            log.warning(warning := f"Only the model's own commands are heard: {error}.")
            return options, [warning]
        return options.replaced({"transcribe": True}), []

    def store_options(self, name: str, options: Options) -> OptionSet:
        """A mistake in them is refused now, and not in the middle of a call."""
        if options.option_set is not None:
            raise OptionsError("options.option_set: a stored set cannot name another")
        self.recognizer(options)
        return self.option_sets.put(name, options)

    def candidates(self, model: Model, options: Options, skip_unknown: bool = False) -> Roster | None:
        """The speakers that `options` choose among. With `skip_unknown`, an unknown name is dropped, not refused."""
        roster = None if options.speakers == () else self.roster(model, options.speaker_method)
        if not options.speakers:
            return roster
        names, usable = dict.fromkeys(map(normal_name, options.speakers)), set(roster.names if roster else ())
        for name in names:
            if name not in usable and not skip_unknown:
                self.speakers.get(name)  # an enrolment that this model cannot use is no mistake of the caller's
        return roster and roster.only([name for name in names if name in usable])

    def roster(self, model: Model, method: SpeakerMethod = "default") -> Roster | None:
        """Everyone enrolled at this moment. Voiceprints that this model lacks are made from the stored features."""
        embedder = speaker_model(model, method)
        with self._enrolling[embedder.identity]:
            revision = self.speakers.revision()
            if self._rosters.get(embedder.identity, (None,))[0] != revision:
                stored, lacking = self.speakers.voiceprints(embedder.identity)
                stored |= {name: self._enrol_again(embedder, name) for name in lacking}
                usable = {name: vector for name, vector in sorted(stored.items()) if vector is not None}
                self._rosters[embedder.identity] = revision, Roster(embedder, usable)
            roster = self._rosters[embedder.identity][1]
        return roster if roster.names else None

    def enrol(
        self, name: str, sources: Iterable[Source | Audio], model: str | None = None, force: bool | None = False
    ) -> SpeakerInfo:
        """Enrol `name`, or add to the enrolment. Nothing is stored unless every recording is taken.

        With `force` None, only an addition is checked: a first enrolment can take nobody's name.
        """
        name, embedder = checked_name(name), self.models.get(model).speakers
        revision, kept = self.speakers.clips(name)
        added: list[EnrolmentClip] = []
        seconds = sum(map(seconds_of, kept))
        for number, source in enumerate(sources, 1):
            try:
                added.append(enrolment_clip(source))
            except StentorError as error:
                raise type(error)(f"recording {number}: {error}") from error
            seconds += seconds_of(added[-1])
            _check_length(seconds)
        if not added:
            raise AudioError("an enrolment needs at least one recording")
        vector = _voiceprint(embedder, [*kept, *added])
        if force is False or (force is None and kept):
            check_one_speaker(embedder, name, kept, added)
        return self.speakers.add(name, added, embedder.identity, vector, made_at=revision)

    def restore(self, name: str, export: bytes, model: str | None = None) -> SpeakerInfo:
        """Replace the enrolment of `name` with one that `speakers.export` gave, on any server."""
        name, embedder, clips = checked_name(name), self.models.get(model).speakers, unpack(export)
        _check_length(sum(map(seconds_of, clips)))
        return self.speakers.replace(name, clips, embedder.identity, _voiceprint(embedder, clips))

    def _enrol_again(self, embedder: SpeakerModel, name: str) -> Floats | None:
        """One enrolment that cannot be used must not keep the others from being recognized."""
        try:
            revision, clips = self.speakers.clips(name)
            if revision is None:  # deleted meanwhile
                return None
            vector = _voiceprint_if_possible(embedder, clips)
        except StorageError:
            raise
        except Exception:
            log.exception("an enrolment cannot be read, and is left out")
            return None
        with suppress(StorageError):  # a full disk must not keep a model from naming speakers
            self.speakers.keep_voiceprint(name, embedder.identity, vector, made_at=revision)
        return vector


def may_be_dictation(options: Options) -> bool:
    return not (options.phrases or options.grammar or options.wake or "transcribe" in options.model_fields_set)


def _voiceprint(embedder: SpeakerModel, clips: Sequence[EnrolmentClip]) -> Floats:
    vector = voiceprint(embedder, clips)
    if not np.isfinite(vector).all():  # it would spoil every comparison
        raise AudioError("the recordings hold no speech that a voiceprint can be made from")
    return vector


def _voiceprint_if_possible(embedder: SpeakerModel, clips: Sequence[EnrolmentClip]) -> Floats | None:
    try:
        return _voiceprint(embedder, clips)
    except AudioError:
        log.warning("an enrolment has too little speech for this model", extra={"speaker_model": embedder.identity})
        return None


def _check_length(seconds: float) -> None:
    if seconds > MAX_ENROLMENT_SECONDS:
        raise LimitError(f"an enrolment holds at most {MAX_ENROLMENT_SECONDS} seconds of audio; about 15 are enough")
