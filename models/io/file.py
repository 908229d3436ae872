"""A model on disk: one safetensors file, whose metadata gives its format version, its kind and a checksum."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import ValidationError

from stentor.engine.directed.directed_model import DirectedModel
from stentor.engine.errors import ModelError, NotFoundError
from stentor.engine.model import Model
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.options import describe
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.io import directed_file, phone_file, word_file
from stentor.models.io.migrations import migrated

FORMAT, VERSION = "stentor-model", 3

Tensors = Mapping[str, np.ndarray]


class Kind(NamedTuple):
    """`unpack` checks all that it reads. It may raise ModelError, pydantic's ValidationError or KeyError."""

    model_type: type
    pack: Callable[[Any], tuple[str, Tensors]]  # to a JSON description and tensors
    unpack: Callable[[str, Tensors], Model]


KINDS = {
    "stress-directed": Kind(DirectedModel, directed_file.pack, directed_file.unpack),  # before its base class
    "words": Kind(WordModel, word_file.pack, word_file.unpack),
    "phones": Kind(PhoneModel, phone_file.pack, phone_file.unpack),
}


def read(path: Path) -> Model:
    """All that the file holds, which is not the pretrained encoder."""
    try:
        return _read(path)
    except ValidationError as error:
        raise ModelError(f"{path}: {describe(error, 'description')}") from None
    except KeyError as error:
        raise ModelError(f"{path}: the model lacks {error}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _read(path: Path) -> Model:
    try:
        if not path.exists():
            raise NotFoundError(f"there is no model {str(path)!r}")
        if not path.is_file():
            raise ModelError("a model is one file, and this is not a file")
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != FORMAT:
                raise ModelError("this safetensors file is not a Stentor model")
            if header["version"] not in map(str, range(1, VERSION + 1)):
                raise ModelError(f"its format version is {header['version']}, and this Stentor reads up to {VERSION}")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (safetensors.SafetensorError, TypeError) as error:
        raise ModelError(f"the file is not a model, or is cut short ({error})") from None
    except OSError as error:
        raise ModelError(f"the file cannot be read: {error.strerror or error}") from None
    if header["kind"] not in KINDS:
        raise ModelError(f"this Stentor knows no model of the kind {header['kind']!r}")
    if header["checksum"] != _checksum(header["description"], tensors):
        raise ModelError("the file is damaged: its checksum does not match")
    return KINDS[header["kind"]].unpack(
        header["description"], migrated(header["kind"], int(header["version"]), tensors)
    )


def save(model: Model, path: str | Path) -> None:
    """Readers see the old file or the new one, never a part, even after a power cut."""
    name, kind = next((name, kind) for name, kind in KINDS.items() if isinstance(model, kind.model_type))
    path = Path(path)
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            try:
                file.write(serialise(name, *kind.pack(model)))
                file.flush()
                os.fsync(file.fileno())
                file.close()
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise ModelError(f"{path}: the model cannot be written: {error.strerror}") from error


def serialise(kind: str, description: str, tensors: Tensors) -> bytes:
    packed = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header = {"format": FORMAT, "version": str(VERSION), "kind": kind, "description": description}
    return safetensors.numpy.save(packed, header | {"checksum": _checksum(description, packed)})


def _checksum(description: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
