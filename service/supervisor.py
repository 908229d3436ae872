"""Several worker processes on one port. Each is replaced when it dies, and none outlives this process."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from ctypes import c_double
from multiprocessing.connection import Connection, wait

import uvicorn

from stentor.engine.errors import StentorError

CHECK_SECONDS = 0.2
HUNG_SECONDS = 120  # without a heartbeat from the event loop

log = logging.getLogger(__name__)
_spawning = multiprocessing.get_context("spawn")


class _Worker:
    def __init__(self, config: uvicorn.Config, listener: socket.socket, stop: Connection) -> None:
        self.heartbeat = _spawning.RawValue(c_double, 0)  # until it serves
        self.process = _spawning.Process(target=_serve, args=(config, listener, stop, self.heartbeat))
        self.process.start()


def supervise(config: uvicorn.Config) -> None:
    """Blocks until SIGTERM or Ctrl+C, and then until the workers have drained."""
    signals: list[int] = []
    for stopping in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stopping, lambda number, _: signals.append(number))
    # The workers stop once this pipe closes, which it also does if this process is killed.
    stop, running = _spawning.Pipe(duplex=False)
    listener, workers = config.bind_socket(), list[_Worker]()
    try:
        workers += (_Worker(config, listener, stop) for _ in range(config.workers))
        while not signals:
            for number, worker in enumerate(workers):
                if _has_died(worker) and not signals:
                    _report_death(worker)
                    workers[number] = _Worker(config, listener, stop)
            wait([worker.process.sentinel for worker in workers], CHECK_SECONDS)
    finally:
        running.close()
        listener.close()
        for worker in workers:
            worker.process.join((config.timeout_graceful_shutdown or 0) + HUNG_SECONDS)
            worker.process.kill()


def _has_died(worker: _Worker) -> bool:
    if 0 < worker.heartbeat.value < time.monotonic() - HUNG_SECONDS and worker.process.is_alive():
        log.error("a worker hangs, and is killed", extra={"worker": worker.process.pid})
        worker.process.kill()
        worker.process.join()
    return not worker.process.is_alive()


def _report_death(worker: _Worker) -> None:
    code = worker.process.exitcode or 0
    log.error("a worker died", extra={"worker": worker.process.pid, "exit_code": code})
    if code > 0 and not worker.heartbeat.value:  # the next would fail in the same way
        raise StentorError("a worker failed as it started: the log has the details")


def _serve(config: uvicorn.Config, listener: socket.socket, stop: Connection, heartbeat: c_double) -> None:
    async def beat() -> None:
        heartbeat.value = time.monotonic()

    def stop_when_told() -> None:
        wait([stop])
        if not server.started:  # it has nothing to drain, and may be compiling for a minute
            os._exit(0)
        server.should_exit = True

    config.callback_notify, config.timeout_notify = beat, 0
    server = uvicorn.Server(config)
    threading.Thread(target=stop_when_told, daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([listener])
