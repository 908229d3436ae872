"""The recognizer cache as live streams use it: from the event loop, which never waits for a grammar or the database."""

import asyncio
from contextlib import suppress
from weakref import WeakValueDictionary

from stentor.engine import Options, Recognizer, Roster
from stentor.engine.model import Model
from stentor.service.errors import StorageError
from stentor.service.recognizer_cache import RecognizerCache, may_be_dictation

GRAMMAR_THREADS = 4  # asyncio has at least five, so one is left for the streams that are running


class AsyncRecognizers:
    def __init__(self, cache: RecognizerCache) -> None:
        self._cache = cache
        self.default_model = cache.models.default
        self.roster_revision = cache.speakers.revision()  # as last seen; live streams follow it
        self._grammar_threads = asyncio.Semaphore(GRAMMAR_THREADS)
        self._compiling = WeakValueDictionary[str, asyncio.Lock]()
        self._transcribing = asyncio.Lock()  # however many streams wait for the download, they hold one thread

    async def resolved(self, options: Options) -> Options:
        return await asyncio.to_thread(self._cache.resolved, options) if options.option_set else options

    async def get(self, options: Options, model: Model | None = None, skip_unknown: bool = False) -> Recognizer:
        """Streams with the same options wait for the first to compile them, and hold no thread."""
        if options.transcribe:
            async with self._transcribing:
                await asyncio.to_thread(self._load_transcriber, options, model)
        async with self._compiling.setdefault(options.model_dump_json(), asyncio.Lock()), self._grammar_threads:
            return await asyncio.to_thread(self._cache.recognizer, options, model, skip_unknown)

    async def for_dictation(self, options: Options) -> Options:
        if not may_be_dictation(options):
            return options
        async with self._transcribing:
            return (await asyncio.to_thread(self._cache.for_dictation, options))[0]

    async def roster(self, model: Model, options: Options) -> Roster | None:
        """Those of the speakers in `options` who are still enrolled."""
        return await asyncio.to_thread(self._cache.candidates, model, options, skip_unknown=True)

    async def refresh_revision(self) -> None:
        with suppress(StorageError):  # streams keep the speakers that they have
            self.roster_revision = await asyncio.to_thread(self._cache.speakers.revision)

    def _load_transcriber(self, options: Options, model: Model | None) -> None:
        if transcriber := (model or self._cache.models.get(options.model)).transcriber:
            transcriber.load()
