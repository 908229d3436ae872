"""Starting the server."""

import ipaddress
import logging
import os
import socket
import sys
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

import uvicorn

from stentor.engine.errors import OptionsError
from stentor.service import logs
from stentor.service.access import Access
from stentor.service.catalogue import Catalogue
from stentor.service.live.connection import Connection
from stentor.service.live.socket import CLOSING_SECONDS
from stentor.service.live.twilio import relay
from stentor.service.metrics import FOLDER_VARIABLE
from stentor.service.rest.connection import HttpConnection
from stentor.service.settings import Settings
from stentor.service.storage.database import Database
from stentor.service.supervisor import supervise

KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, so that they never reuse one that is closing

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Blocks until SIGTERM or Ctrl+C. Raises StentorError if these settings cannot be served."""
    _check_address(settings)
    Database(settings, serving=True).close()
    logs.configure(settings)
    if "model" in settings.model_fields_set:
        Catalogue(settings).get()
    _allow_many_sockets()
    workers = settings.workers or _cores()
    os.environ.update(settings.environment())
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("starting", extra={"url": f"http://{host}:{settings.port}", "workers": workers})
    with ExitStack() as stack:
        if workers > 1 and FOLDER_VARIABLE not in os.environ:
            os.environ[FOLDER_VARIABLE] = stack.enter_context(TemporaryDirectory(prefix="stentor-metrics-"))
        if workers > 1:
            os.environ[relay.FOLDER_VARIABLE] = stack.enter_context(TemporaryDirectory(prefix="stentor-"))
        config = uvicorn.Config(
            "stentor.service.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=workers,
            http=HttpConnection,
            ws=Connection,
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=round(settings.drain_seconds) + CLOSING_SECONDS + 5,
        )
        if workers > 1:
            supervise(config)
        else:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run()


def _check_address(settings: Settings) -> None:
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        is_local = all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
        if not is_local and not Access(settings).needs_key:
            raise OptionsError(
                f"{settings.host} can be reached from other machines, so it needs a key: "
                "set STENTOR_API_KEYS or STENTOR_ADMIN_KEYS to a secret of 16 or more characters"
            )
        family, *_, address = min(found)
        socket.create_server(address, family=family).close()  # a taken port is named now, not after compiling
    except (OSError, UnicodeError) as error:
        raise OptionsError(f"cannot listen on {settings.host}:{settings.port}: {error}") from error


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _allow_many_sockets() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else hard
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
