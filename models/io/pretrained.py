"""The files that `en` does not bundle: Moonshine's, from the Hugging Face hub or from a named folder."""

import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from cachetools import TTLCache

from stentor.engine.arrays import Floats
from stentor.engine.errors import ModelError
from stentor.engine.neural.encoder import Encoder, in_eight_bits
from stentor.engine.neural.speech_to_text import END, SpeechToText
from stentor.engine.neural.text_decoder import TextDecoder
from stentor.models.io import derived

REPOSITORY, REVISION = "onnx-community/moonshine-base-ONNX", "b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad"
LAYERS = 8  # in the encoder, and in the decoder
FOLDER_VARIABLE = "STENTOR_PRETRAINED"
ANSWER_SECONDS = 3
RETRY_SECONDS = 30


class File(NamedTuple):
    role: str
    name: str
    sha256: str


ENCODER = File("encoder", "onnx/encoder_model.onnx", "153e128e7abd64a74ee47f2c3f585c3171c4d46cbb368b032827934c4e01e779")
DECODER = File(
    "decoder",
    "onnx/decoder_model_merged_quantized.onnx",
    "cc9f3cd6698a369c6008b41aa60aa3fb3322e7f03c9bdf19d8e6b7200afca4f3",
)
VOCABULARY = File("vocabulary", "tokenizer.json", "7b913404bdd039af4756783218af4440bc07fb7d6d8258d677e34f95b3ec416f")
FILES = (ENCODER, DECODER, VOCABULARY)

_loading = threading.Lock()
_failures: TTLCache[Path | None, str] = TTLCache(1, RETRY_SECONDS)


def named_folder() -> Path | None:
    return Path(name) if (name := os.environ.get(FOLDER_VARIABLE)) else None


def encoder() -> Encoder:
    """Raises ModelError if its file cannot be had."""
    return _encoder_in(named_folder())


def speech_to_text() -> SpeechToText:
    """Raises ModelError if its files cannot be had. Callers who come together share one attempt."""
    folder = named_folder()
    with _loading:
        if not (failure := _failures.get(folder)):
            try:
                return _speech_to_text_in(folder)
            except ModelError as error:
                failure = _failures[folder] = f"transcription is unavailable, because {error}: run `stentor fetch`"
    raise ModelError(failure)


def fetch(file: File, folder: Path | None = None) -> Path:
    """Makes sure of a sound copy: in `folder`, or else where it will be looked for."""
    folder = folder or named_folder()
    path = _path(file, folder)
    try:
        _checked_bytes(file, path)
    except ModelError:
        _checked_bytes(file, path := download(file, folder, again=True))
    return path


def download(file: File, folder: Path | None = None, again: bool = False) -> Path:
    """Into `folder`, or else the hub's own cache, where a file that is already there is taken with no request."""
    import huggingface_hub as hub  # `en-light` has no need of it
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout: the hub's own look-up would import its whole HTTP client.
    cached = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION, file.name)
    if not (folder or again) and os.path.isfile(cached):  # noqa: PTH113 (false, not an error, where it may not be read)
        return cached
    try:
        # A download tries again for minutes where the hub cannot be reached. This asks once.
        timeout = float(os.environ.get("HF_HUB_ETAG_TIMEOUT", ANSWER_SECONDS))
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, file.name, revision=REVISION), token=False, timeout=timeout)
        return Path(
            hub.hf_hub_download(
                REPOSITORY, file.name, revision=REVISION, local_dir=folder, force_download=again, token=False
            )
        )
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the file system's
        raise ModelError(f"the pretrained {file.role} could not be downloaded ({type(error).__name__})") from error


def _path(file: File, folder: Path | None) -> Path:
    """With a folder, the network is never touched."""
    return folder / file.name if folder else download(file)


def _checked_bytes(file: File, path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"the pretrained {file.role} cannot be read ({error.strerror})") from error
    if hashlib.sha256(data).hexdigest() != file.sha256:
        raise ModelError(f"the pretrained {file.role} is damaged (its checksum does not match)")
    return data


def _read(file: File, folder: Path | None) -> bytes:
    return _checked_bytes(file, _path(file, folder))


class _Tensors(Mapping[str, Floats]):
    """An ONNX file's, under the original checkpoint's names, some of which the export kept only on their nodes.

    Quantised ones are made floats only as they are read, since all of them together would take 166 MB.
    """

    def __init__(self, data: bytes) -> None:
        import onnx

        graph = onnx.load_model_from_string(data).graph
        self._stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._places = {
            name.removeprefix("model.decoder.").partition("_merged_")[0]: (name, False)
            for name in self._stored
            if not name.endswith(("_scale", "_zero_point"))
        }
        branches = (attribute.g for node in graph.node if node.op_type == "If" for attribute in node.attribute)
        for node in (node for part in (graph, *branches) for node in part.node):
            module = node.name.removeprefix("/model/decoder").rpartition("/")[0].strip("/").replace("/", ".")
            if node.op_type.startswith("MatMul") and node.input[1] in self._stored:
                self._places[f"{module}.weight"] = node.input[1], True
            elif module == "groupnorm" and node.op_type in ("Mul", "Add"):
                self._places[f"{module}.{'weight' if node.op_type == 'Mul' else 'bias'}"] = node.input[1], False

    def __getitem__(self, key: str) -> Floats:
        name, is_transposed = self._places[key]
        tensor, stem = self._stored[name], name.removesuffix("_quantized")
        if stem != name:
            tensor = (tensor.astype(np.float32) - self._stored[f"{stem}_zero_point"]) * self._stored[f"{stem}_scale"]
        return tensor.T if is_transposed else tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _spellings(tokenizer: bytes) -> list[bytes]:
    """SentencePiece marks a space with U+2581, and spells a rare character in tokens such as `<0xE2>`."""
    described = orjson.loads(tokenizer)
    numbers = described["model"]["vocab"]
    spellings = [b""] * (1 + max(token["id"] for token in described["added_tokens"]))
    for piece, number in numbers.items():
        if number > END:
            is_byte = piece.startswith("<0x")
            spellings[number] = bytes.fromhex(piece[3:-1]) if is_byte else piece.replace("\u2581", " ").encode()
    return spellings


@cache
def _encoder_in(folder: Path | None) -> Encoder:
    path = _path(ENCODER, folder)
    return Encoder(
        derived.cached("encoder-1", path, lambda: in_eight_bits(_Tensors(_checked_bytes(ENCODER, path)), LAYERS))
    )


@cache
def _speech_to_text_in(folder: Path | None) -> SpeechToText:
    spellings = _spellings(_read(VOCABULARY, folder))
    return SpeechToText(_encoder_in(folder), TextDecoder(_Tensors(_read(DECODER, folder)), LAYERS), spellings)
