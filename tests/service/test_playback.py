"""What a reviewing client needs beside a result: progress, sound to play, a call's two sides, and a sign of life."""

import io
import json

import numpy as np
import pytest
import soundfile

from stentor.engine import Recognizer
from stentor.engine.audio.files import Audio, read_audio


def lines(server, audio):
    reply = server.http.post("/v1/recognize?progress=true", files={"file": audio})
    return [json.loads(line) for line in reply.raise_for_status().iter_lines()]


def test_progress_comes_before_the_same_result_or_the_error(server, kit):
    *progress, last = lines(server, kit.wav("left go"))
    assert progress[0] == {"progress": 0}
    assert last == {"result": server.recognize(kit.wav("left go")).json()}
    assert lines(server, b"no sound")[-1] == {"error": server.recognize(b"no sound").json()}


@pytest.mark.parametrize(("subtype", "scale"), [("IMA_ADPCM", 1), ("FLOAT", 32768)])
def test_the_decoded_sound_is_what_was_recognized(server, kit, subtype, scale):
    samples = np.frombuffer(kit.pcm("left go") * 25, "<i2") / 32768  # several turns of a thread
    soundfile.write(file := io.BytesIO(), samples * scale, 8000, subtype, format="WAV")
    decoded = np.frombuffer(server.http.post("/v1/decode", files={"file": file.getvalue()}).content, "<i2")
    heard = read_audio(file, 16000)
    assert len(decoded) == len(heard) > 30 * 16000
    assert np.corrcoef(decoded, heard)[0, 1] > 0.999


def test_decoding_takes_raw_samples_and_refuses_what_recognition_does(server, kit):
    raw = {"options": json.dumps({"raw": {"encoding": "pcm_s16le", "sample_rate": 16000}})}
    decoded = server.http.post("/v1/decode", files={"file": kit.pcm("go")}, data=raw).content
    assert np.frombuffer(decoded, "<i2") == pytest.approx(np.frombuffer(kit.pcm("go"), "<i2"), abs=1)
    refused = server.http.post("/v1/decode", files={"file": b"no sound"})
    assert (refused.status_code, refused.json()) == (422, server.recognize(b"no sound").json())


def test_auto_splits_a_call_and_mixes_a_stereo_scene(word_model, kit):
    def heard(*tracks):
        result = Recognizer(word_model, tracks="auto").recognize(Audio(np.column_stack(tracks), 8000))
        return [(each["text"], each.get("track")) for each in result["utterances"]]

    left, stop = (np.frombuffer(kit.pcm(text), "<i2") / 32768 for text in ("left", "stop"))
    first, second = np.pad(left, (0, len(stop))), np.pad(stop, (len(left), 0))
    assert heard(first, second) == [("left", 0), ("stop", 1)]
    assert heard(first + second / 2, first / 2 + second) == heard(first + second) == [("left", None), ("stop", None)]
    assert heard(np.zeros(10), np.zeros(10)) == []


def test_a_pong_follows_the_results_of_the_audio_before_its_ping(server, kit):
    kinds = [event["type"] for event in server.hear(kit.pcm("left") + bytes(16000), '{"type": "ping"}')]
    assert kinds.index("final") < kinds.index("pong")
