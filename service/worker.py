"""What one worker process holds, for REST and WebSocket alike."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

import anyio
from threadpoolctl import threadpool_limits

from stentor.engine import Options, Recognizer
from stentor.engine.errors import StentorError
from stentor.engine.model import Model
from stentor.service.access import Access
from stentor.service.errors import StorageError
from stentor.service.live.scheduler import Scheduler
from stentor.service.live.twilio.switchboard import Switchboard
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.runner import Runner
from stentor.service.settings import Settings
from stentor.service.storage.jobs import JobStore

WATCH_SECONDS = 1.0
FILE_THREADS = 4
GRAMMAR_THREADS = 4  # asyncio has at least five, so one is left for the streams that are running
# The event loop gives up the GIL at every kernel. Python's default would let a thread that is compiling a grammar
# keep it for 5 ms each time.
SWITCH_SECONDS = 0.0001

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access = Access(settings)
        self.recognizers = RecognizerCache(settings, warm=True)
        self.scheduler = Scheduler(settings)
        self.switchboard = Switchboard(settings, self.recognizers.database)
        self.jobs = JobStore(self.recognizers.database, settings)
        self.runner = Runner(settings, self.recognizers, self.jobs, self.scheduler.give_way)
        self.file_threads = anyio.CapacityLimiter(FILE_THREADS)
        self.strangers: set[object] = set()  # sockets that have yet to show their key
        self.roster_revision = self.recognizers.speakers.revision()  # as last seen; live streams follow it
        self._grammar_threads = asyncio.Semaphore(GRAMMAR_THREADS)
        self._compiling = WeakValueDictionary[str, asyncio.Lock]()

    async def recognizer(self, options: Options, model: Model | None = None, forgiving: bool = False) -> Recognizer:
        """For a live stream. Those with the same options wait for the first to compile them, and hold no thread."""
        async with self._compiling.setdefault(options.model_dump_json(), asyncio.Lock()), self._grammar_threads:
            return await asyncio.to_thread(self.recognizers.recognizer, options, model, forgiving)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._warm_up()
        self.runner.start()
        watching = asyncio.create_task(self._watch_roster())
        try:
            yield
        finally:
            watching.cancel()
            await self.switchboard.close()
            self.runner.stop()
            self.recognizers.database.close()
            log.info("stopped")

    def _warm_up(self) -> None:
        log.info("loading kernels; the first start compiles them, which can take a minute")
        began = time.monotonic()
        gc.freeze()  # what the imports made is there to stay
        try:
            self.recognizers.recognizer(Options())
        except StentorError as error:
            log.warning("the default model cannot be served: %s", error)
        threadpool_limits(1)  # BLAS's helper threads would spin between the small products of live streams
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.collect()
        gc.freeze()  # a full collection through numba's objects would stall every stream
        log.info("kernels are warm", extra={"seconds": round(time.monotonic() - began, 2)})

    async def _watch_roster(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self.scheduler.streams:
                with suppress(StorageError):  # streams keep the speakers that they have
                    self.roster_revision = await asyncio.to_thread(self.recognizers.speakers.revision)
