"""Audio from an input device, at the device's own rate."""

import queue
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stentor.clients.terminal import CommandError, note
from stentor.engine.arrays import Floats

BLOCK_SECONDS = 0.05
STALL_SECONDS = 5


def portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise CommandError(
            f"the microphone needs the PortAudio library ({error}); on Debian or Ubuntu, `apt install libportaudio2`"
        ) from None
    except Exception as error:  # the import starts PortAudio, and the error's class is lost with the module
        raise CommandError(f"PortAudio cannot start ({error}); check the system's sound settings") from None
    return sounddevice


def input_devices() -> list[dict[str, Any]]:
    devices = [device for device in portaudio().query_devices() if device["max_input_channels"]]
    if not devices:
        raise CommandError("no microphone was found; plug one in, or try `stentor demo`, which needs none")
    return devices


class Microphone:
    def __init__(self, device: str | None = None) -> None:
        """`device` is a number, or part of a name, from `input_devices`. Default: the system's own."""
        self._audio = portaudio()
        input_devices()
        try:
            found = self._audio.query_devices(int(device) if device and device.isdecimal() else device, "input")
        except (ValueError, OverflowError, self._audio.PortAudioError):
            fault = f"{device!r} does not name exactly one input device" if device else "no input device is the default"
            raise CommandError(f"{fault}; choose a --device from `stentor mic --list-devices`") from None
        self._index = found["index"]
        self.name: str = found["name"]
        self.rate = round(found["default_samplerate"])

    @contextmanager
    def listen(self, seconds: float | None = None, until_ctrl_c: bool = True) -> Iterator[Iterator[Floats]]:
        """Yields mono blocks as they are spoken. They wait in a queue, so a slow reader loses none.

        With `until_ctrl_c`, which only the main thread may ask for, Ctrl-C ends the blocks and raises nothing.
        """
        blocks: queue.SimpleQueue[tuple[Floats, bool] | None] = queue.SimpleQueue()
        wanted = np.inf if seconds is None else np.ceil(seconds * self.rate)

        def receive(tracks: Floats, count: int, _time: object, status: Any) -> None:
            nonlocal wanted
            blocks.put((tracks[: int(min(count, wanted)), 0].copy(), status.input_overflow))
            wanted -= count
            if wanted <= 0:
                blocks.put(None)
                raise self._audio.CallbackStop

        def spoken() -> Iterator[Floats]:
            while block := blocks.get(timeout=STALL_SECONDS):
                samples, overflowed = block
                if overflowed:
                    note("the device dropped some audio, because the computer was too busy")
                yield samples

        # An exception could land in the middle of the reader's work; this ends the blocks between two of them.
        on_interrupt = signal.signal(signal.SIGINT, lambda *_: blocks.put(None)) if until_ctrl_c else None
        try:
            with self._audio.InputStream(
                self.rate, round(BLOCK_SECONDS * self.rate), self._index, channels=1, dtype="float32", callback=receive
            ):
                yield spoken()
        except self._audio.PortAudioError as error:
            raise CommandError(f"cannot record from {self.name!r}: {error}") from None
        except queue.Empty:
            raise CommandError(f"{self.name!r} has stopped sending audio; was it unplugged?") from None
        finally:
            blocks.put(None)  # a reader in another thread may be waiting
            if until_ctrl_c:
                signal.signal(signal.SIGINT, on_interrupt)
