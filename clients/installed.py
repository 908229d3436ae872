"""From the command line's flags to models and enrolled speakers."""

import threading
from pathlib import Path

from stentor.clients.batch import Job
from stentor.clients.flags import Listening
from stentor.clients.terminal import note
from stentor.engine import warm_up
from stentor.engine.errors import NotFoundError
from stentor.engine.model import Model
from stentor.models import load
from stentor.service.catalogue import Catalogue
from stentor.service.settings import Settings

LOADING_SECONDS = 3  # cached kernels load well within this


def open_model(name: str | None, data: Path | None) -> Model:
    """An installed model, or else a file. Unlike a server's caller, the user may name any path."""
    catalogue = Catalogue(Settings.load(data=data))
    if name and name not in catalogue.names() and (Path(name).exists() or Path(name).name != name):
        return load(name)
    return catalogue.get(name)


def warmed(model: Model) -> Model:
    notice = threading.Timer(LOADING_SECONDS, note, ["Compiling the engine for this machine. Later runs skip this."])
    notice.start()
    try:
        warm_up(model)
    finally:
        notice.cancel()
    return model


def prepare_job(listening: Listening) -> Job:
    """Any mistake in the flags is raised here, before the first audio."""
    options, settings, roster = listening.options(), Settings.load(data=listening.data), None
    if not (settings.has_database or options.option_set):  # reading creates nothing, and pays for no import
        model = warmed(open_model(listening.model, listening.data))
    else:
        from stentor.service.recognizer_cache import RecognizerCache

        if not settings.has_database:
            raise NotFoundError(f"no option set is stored in {settings.data}")
        with RecognizerCache(settings) as recognizers:
            options = recognizers.resolved(options)
            model = warmed(open_model(listening.model or options.model, listening.data))
            roster = recognizers.candidates(model, options)
        options = options.model_copy(update={"speakers": None})  # the roster holds those names and no others
    job = Job(model, options, roster)
    _ = job.recognizer
    return job
