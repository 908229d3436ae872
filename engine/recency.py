"""State for each voice, in flat memory on an endless stream."""

from collections.abc import Callable
from typing import TypeVar

MOST_VOICES = 100

Key = TypeVar("Key")
Value = TypeVar("Value")


def most_recent(table: dict[Key, Value], key: Key, new: Callable[[], Value]) -> Value:
    """The key's entry, made if need be. A full table forgets the one that was asked for longest ago."""
    value = table[key] = table.pop(key) if key in table else new()
    if len(table) > MOST_VOICES:
        del table[next(iter(table))]
    return value
