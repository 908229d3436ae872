"""The one file that `en` does not bundle: Moonshine's encoder, from the Hugging Face hub or from a named folder."""

import hashlib
import os
from functools import cache
from pathlib import Path

from stentor.engine.arrays import Floats
from stentor.engine.errors import ModelError
from stentor.engine.neural.encoder import Encoder
from stentor.engine.neural.phone_head import DEPTHS

REPOSITORY, REVISION = "onnx-community/moonshine-base-ONNX", "b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad"
FILE, SHA256 = "onnx/encoder_model.onnx", "153e128e7abd64a74ee47f2c3f585c3171c4d46cbb368b032827934c4e01e779"
FOLDER_VARIABLE = "STENTOR_PRETRAINED"
ANSWER_SECONDS = 3


def named_folder() -> Path | None:
    return Path(name) if (name := os.environ.get(FOLDER_VARIABLE)) else None


def encoder() -> Encoder:
    """Raises ModelError if its file cannot be had."""
    return _encoder_in(encoder_file())


def encoder_file() -> Path:
    """With a named folder, the network is never touched."""
    return folder / FILE if (folder := named_folder()) else download()


def fetch(folder: Path | None = None) -> Path:
    """Makes sure of a sound copy: in `folder`, or else where `encoder` will look."""
    folder = folder or named_folder()
    path = folder / FILE if folder else download()
    try:
        checked_bytes(path)
    except ModelError:
        checked_bytes(path := download(folder, again=True))
    return path


def download(folder: Path | None = None, again: bool = False) -> Path:
    """Into `folder`, or else the hub's own cache, where a file that is already there is taken with no request."""
    import huggingface_hub as hub  # slow to import, and `en-light` has no need of it

    cached = None if folder or again else hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # A download tries again for minutes where the hub cannot be reached. This asks once.
        timeout = float(os.environ.get("HF_HUB_ETAG_TIMEOUT", ANSWER_SECONDS))
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION), token=False, timeout=timeout)
        return Path(
            hub.hf_hub_download(
                REPOSITORY, FILE, revision=REVISION, local_dir=folder, force_download=again, token=False
            )
        )
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the file system's
        raise ModelError(f"the pretrained encoder could not be downloaded ({type(error).__name__})") from error


def checked_bytes(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"the pretrained encoder cannot be read ({error.strerror})") from error
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise ModelError("the pretrained encoder is damaged (its checksum does not match)")
    return data


def read_tensors(path: Path) -> dict[str, Floats]:
    """Under the original checkpoint's names, some of which the export kept only on the nodes that use them."""
    import onnx

    graph = onnx.load_model_from_string(checked_bytes(path)).graph
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        module = node.name.rpartition("/")[0].strip("/").replace("/", ".")
        if node.op_type == "MatMul" and node.input[1] in tensors:
            tensors[f"{module}.weight"] = tensors[node.input[1]].T
        elif module == "groupnorm" and node.op_type in ("Mul", "Add"):
            tensors[f"{module}.{'weight' if node.op_type == 'Mul' else 'bias'}"] = tensors[node.input[1]]
    return tensors


@cache
def _encoder_in(path: Path) -> Encoder:
    return Encoder(read_tensors(path), max(DEPTHS))
