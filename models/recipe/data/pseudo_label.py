"""Model-label the Common Voice clips that have no transcript, with Moonshine's own decoder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from scipy.special import log_softmax
from tokenizers import Tokenizer

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.neural.encoder import HEAD_WIDTH, HEADS, Encoder
from stentor.models.data.corpora import MODEL_LABELLED
from stentor.models.io import pretrained
from stentor.models.recipe.data.pack import RATE

LAYERS, START, END = 8, 1, 2
BATCH, SORTED_TOGETHER, MOST_TOKENS = 12, 480, 32
LEAST_LOG_PROBABILITY = -0.25  # for each token, on average


class Transcriber:
    def __init__(self) -> None:
        def fetched(name: str) -> str:
            return str(hf_hub_download(pretrained.REPOSITORY, name, revision=pretrained.REVISION))

        tensors, options = pretrained.read_tensors(pretrained.encoder_file()), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._encoder, self._gain = Encoder(tensors, LAYERS), tensors["layer_norm.weight"]
        self._decoder = onnxruntime.InferenceSession(fetched("onnx/decoder_model_merged_quantized.onnx"), options)
        self._tokenizer = Tokenizer.from_file(fetched("tokenizer.json"))

    def transcribe(self, clips: Sequence[Floats]) -> Iterator[tuple[str, float]]:
        """Each clip's greedy text, and its mean log probability; -inf where the text did not end."""
        length, count = max(map(len, clips)), len(clips)
        states = [self._encoder.states(np.pad(clip, (0, length - len(clip))), [LAYERS])[0] for clip in clips]
        names = [output.name.replace("present", "past_key_values") for output in self._decoder.get_outputs()[1:]]
        inputs: dict[str, np.ndarray] = dict.fromkeys(names, np.zeros((count, HEADS, 0, HEAD_WIDTH), np.float32))
        inputs["encoder_hidden_states"] = np.stack(states) * self._gain
        tokens, totals, ended = [np.full(count, START)], np.zeros(count), np.zeros(count, bool)
        for step in range(MOST_TOKENS):
            inputs |= {"input_ids": tokens[-1][:, None], "use_cache_branch": np.array([step > 0])}
            logits, *past = self._decoder.run(None, inputs)
            inputs |= {name: kept for name, kept in zip(names, past, strict=True) if not step or ".decoder." in name}
            scores = log_softmax(logits[:, -1], axis=1)
            totals += scores.max(axis=1) * ~ended
            tokens.append(np.where(ended, END, scores.argmax(axis=1)))
            if (ended := tokens[-1] == END).all():
                break
        for row, total, done in zip(np.transpose(tokens), totals, ended, strict=True):
            yield self._tokenizer.decode(row.tolist()), total / np.count_nonzero(row != END) if done else -np.inf


def _trimmed(samples: Floats) -> Floats:
    loud = np.flatnonzero(np.abs(samples) >= np.abs(samples).max() / 20)
    kept = samples[max(loud[0] - RATE // 4, 0) : loud[-1] + RATE // 4]
    return np.pad(kept * (0.5 / (np.abs(kept).max() + 1e-6)), (0, max(0, RATE - len(kept))))


def pseudo_label(folder: Path) -> None:
    """Write model_labelled.tsv in a Common Voice FOLDER, for the clips that validated.tsv does not list."""
    listed = {line.split("\t")[1] for line in (folder / "validated.tsv").read_text(encoding="utf-8").splitlines()}
    paths, transcriber = [p for p in sorted(folder.glob("clips/*.mp3")) if p.name not in listed], Transcriber()
    with (folder / MODEL_LABELLED).open("x", encoding="utf-8") as table:
        print("client_id\tpath\tsentence", file=table)
        for first in range(0, len(paths), SORTED_TOGETHER):
            clips = [(path, _trimmed(read_audio(path, RATE))) for path in paths[first : first + SORTED_TOGETHER]]
            clips.sort(key=lambda clip: len(clip[1]))  # a batch is padded to its longest
            for at in range(0, len(clips), BATCH):
                names, audio = zip(*clips[at : at + BATCH], strict=True)
                for path, (text, score) in zip(names, transcriber.transcribe(audio), strict=True):
                    if score >= LEAST_LOG_PROBABILITY and len(text.split()) > 2:
                        print(path.stem.rpartition("_")[2], path.name, " ".join(text.split()), sep="\t", file=table)
            table.flush()
