"""Builds the parts of one worker process, hands each what it needs, and starts and stops them."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from stentor.engine import Options
from stentor.engine.errors import StentorError
from stentor.service.access import Access
from stentor.service.live import native, vosk
from stentor.service.live.recognizers import AsyncRecognizers
from stentor.service.live.router import Handler, Router
from stentor.service.live.scheduler import Scheduler
from stentor.service.live.streams import Streams
from stentor.service.live.twilio import media, subscriber
from stentor.service.live.twilio.broker import Broker
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.rest.threads import FileThreads
from stentor.service.runner import Runner
from stentor.service.settings import Settings
from stentor.service.storage.jobs import JobStore
from stentor.service.webhook import Webhook

WATCH_SECONDS = 1.0
# The event loop gives up the GIL at every kernel. Python's default would let a thread that is compiling a grammar
# keep it for 5 ms each time.
SWITCH_SECONDS = 0.0001

log = logging.getLogger(__name__)


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[dict[str, object]]:
    """Yields the lifespan's state, from which the routes and connections take their parts."""
    scheduler = Scheduler(settings)
    cache = RecognizerCache(settings, warm=True, turn=scheduler.transcript_turn)
    jobs = JobStore(cache.database, settings)
    webhook = Webhook(settings.webhook, settings.webhook_secret, settings.webhook_events)
    from_thread = asyncio.get_running_loop().call_soon_threadsafe
    runner = Runner(
        settings, cache, jobs, scheduler.yield_to_streams, lambda event: from_thread(webhook.publish, event)
    )
    recognizers, broker = AsyncRecognizers(cache), Broker(settings, cache.database)
    streams = Streams(recognizers, scheduler)
    handlers: dict[str, Handler] = {
        "/v1/stream": partial(native.handle, streams=streams, publish=webhook.publish),
        "/": partial(
            vosk.handle,
            streams=streams,
            models=cache.models,
            default_rate=settings.vosk_sample_rate,
            publish=webhook.publish,
        ),
        "/v1/twilio": partial(media.handle, streams=streams, publish=partial(_to_both, broker, webhook)),
        "/v1/twilio/events": partial(subscriber.handle, broker=broker),
    }
    _warm_up(cache)
    runner.start()
    watching = asyncio.create_task(_watch_roster(recognizers, scheduler))
    try:
        yield {
            "settings": settings,
            "models": cache.models,
            "recognizers": cache,
            "speakers": cache.speakers,
            "jobs": jobs,
            "runner": runner,
            "threads": FileThreads(scheduler.yield_to_streams),
            "scheduler": scheduler,
            "websockets": Router(handlers, Access(settings)),
        }
    finally:
        watching.cancel()
        runner.stop()
        await asyncio.gather(broker.close(), webhook.close())
        cache.database.close()
        log.info("stopped")


def _to_both(broker: Broker, webhook: Webhook, event: Mapping[str, Any]) -> None:
    broker.publish(event)
    webhook.publish(event)


def _warm_up(cache: RecognizerCache) -> None:
    log.info("loading kernels; the first start compiles them, which can take a minute")
    began = time.monotonic()
    gc.freeze()  # what the imports made is there to stay
    try:
        cache.recognizer(Options())
    except StentorError as error:
        log.warning("the default model cannot be served: %s", error)
    threadpool_limits(1)  # BLAS's helper threads would spin between the small products of live streams
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # a full collection through numba's objects would stall every stream
    log.info("kernels are warm", extra={"seconds": round(time.monotonic() - began, 2)})


async def _watch_roster(recognizers: AsyncRecognizers, scheduler: Scheduler) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        if scheduler.streams:
            await recognizers.refresh_revision()
