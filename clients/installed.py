"""From the command line's flags to models and enrolled speakers."""

from pathlib import Path

import numpy as np
from numba.core import event

from stentor.clients.batch import Job
from stentor.clients.flags import Listening
from stentor.clients.terminal import err, note
from stentor.engine import warm_up
from stentor.engine.errors import NotFoundError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.model import Model
from stentor.models import load
from stentor.service.catalogue import Catalogue
from stentor.service.settings import Settings


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    has_compiled = False

    def on_start(self, _: object) -> None:
        if err.is_terminal and not self.has_compiled:
            note("Compiling the engine for this machine. Later runs skip this.")
        self.has_compiled = True

    def on_end(self, _: object) -> None:
        pass


def open_model(name: str | None, data: Path | None) -> Model:
    """An installed model, or else a file. Unlike a server's caller, the user may name any path."""
    catalogue = Catalogue(Settings.load(data=data))
    if name and name not in catalogue.names() and (Path(name).exists() or Path(name).name != name):
        return load(name)
    return catalogue.get(name)


def warmed(model: Model, fully: bool = True) -> Model:
    """Unless `fully`, kernels that are in the cache are left to load as they are needed."""
    with event.install_listener("numba:compile", _CompilingNotice()) as notice:
        MelSpectrum(model.rate, BANDS[model.rate]).push(np.zeros(0, np.float32))
        if fully or notice.has_compiled:
            warm_up(model)
    return model


def prepare_job(listening: Listening) -> Job:
    """Any mistake in the flags is raised here, before the first audio."""
    options, settings, roster = listening.options(), Settings.load(data=listening.data), None
    if not (settings.has_database or options.option_set):  # reading creates nothing, and pays for no import
        model = open_model(listening.model, listening.data)
    else:
        from stentor.service.recognizer_cache import RecognizerCache

        if not settings.has_database:
            raise NotFoundError(f"no option set is stored in {settings.data}")
        with RecognizerCache(settings) as recognizers:
            options = recognizers.resolved(options)
            model = open_model(listening.model or options.model, listening.data)
            roster = recognizers.candidates(model, options)
        options = options.model_copy(update={"speakers": None})  # the roster holds those names and no others
    job = Job(warmed(model, fully=False), options, roster)
    _ = job.recognizer
    return job
