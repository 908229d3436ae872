"""A talk button: audio passes while it is down, and its release flushes the stream."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from enum import Enum

from stentor.engine.arrays import Floats


class Flush(Enum):
    FLUSH = "flush"


FLUSH = Flush.FLUSH  # stands among a stream's chunks where the button was released


def gated(blocks: Iterable[Floats], is_down: Callable[[], bool]) -> Iterator[Floats | Flush]:
    """Empty blocks stand for those that are held back, and keep a server's stream open."""
    talking = False
    for block in blocks:
        was_talking, talking = talking, is_down()
        yield block if talking or was_talking else block[:0]
        if was_talking and not talking:
            yield FLUSH


def toggled_by(descriptor: int) -> Callable[[], bool]:
    """Each line of input presses or releases the button, since a terminal reports no key's release."""
    down = False

    def follow() -> None:
        nonlocal down
        while typed := os.read(descriptor, 1):  # a thread that waits in `sys.stdin` would hold its lock at exit
            down ^= typed == b"\n"

    threading.Thread(target=follow, daemon=True).start()
    return lambda: down
