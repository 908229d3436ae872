"""The transcription call, through the `openai` package."""

import base64
import io
import json

import numpy as np
import openai
import pytest
import soundfile
import srt
import webvtt

from stentor.models.data.synthetic import say


def client(server, key="unused"):
    """Strict: the package checks every answer against its own types."""
    return openai.OpenAI(
        base_url=f"{server.url}/v1",
        api_key=key,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    )


@pytest.fixture
def create(server, kit):
    def create(audio=None, model="whisper-1", **fields):
        audio = audio or kit.wav("left go", "angry", repeats=2)
        return client(server).audio.transcriptions.create(file=("call.wav", audio), model=model, **fields)

    return create


def test_json_and_text_under_any_of_their_model_names(create):
    for model in ("words", *openai.types.AudioModel.__args__):
        assert create(model=model).text == "left go left go"
    answer = create(prompt="Some prose.", temperature=0.2, language="en", chunking_strategy={"type": "server_vad"})
    assert [utterance["stress"]["style"] for utterance in answer.utterances] == ["angry", "angry"]
    assert create(response_format="text") == "left go left go\n"


def test_captions_hold_only_the_words(create):
    assert [cue.content for cue in srt.parse(create(response_format="srt"))] == ["left go"] * 2
    assert [cue.raw_text for cue in webvtt.from_buffer(io.StringIO(create(response_format="vtt")))] == ["left go"] * 2


def test_verbose_json_has_the_times_of_the_native_call(create, server, kit):
    native = server.recognize(kit.wav("left go", "angry", repeats=2)).json()
    answer = create(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert answer.duration == answer.usage.seconds == native["duration"]
    assert [(part.start, part.end, part.text, part.stress) for part in answer.segments] == [
        (part["start"], part["end"], part["text"], part["stress"]) for part in native["utterances"]
    ]
    assert [word.word for word in answer.words] == ["left", "go"] * 2
    assert create(response_format="verbose_json").words is None


def test_options_and_keywords(create):
    assert create(extra_body={"options": json.dumps({"phrases": ["stop"]})}).text == ""
    assert create(keywords=["go"]).text == "go go"


def test_diarized_json_names_enrolled_or_given_speakers(create, nobody, kit):
    def speakers(**fields):
        answer = create(kit.wav("left right go stop", speaker="ben"), response_format="diarized_json", **fields)
        return [segment.speaker for segment in answer.segments]

    assert speakers() == ["unknown"]
    voices = [kit.wav("left right go stop " * 4, speaker=name, take=2) for name in ("ada", "ben")]
    urls = [f"data:audio/wav;base64,{base64.b64encode(voice).decode()}" for voice in voices]
    assert speakers(known_speaker_names=["agent", "caller"], known_speaker_references=urls) == ["caller"]
    assert nobody.http.get("/v1/speakers").json() == {"speakers": []}
    for name in ("ada", "ben"):
        nobody.enrol(name).raise_for_status()
    assert speakers() == ["ben"]
    assert speakers(known_speaker_names=["ada"]) != ["ben"]


def test_streamed_deltas_add_up_to_the_text(create):
    *deltas, done = create(model="gpt-transcribe", stream=True)
    assert "".join(event.delta for event in deltas) == done.text == "left go left go"
    events = create(stream=True, response_format="diarized_json")
    assert [event.text for event in events if event.type == "transcript.text.segment"] == ["left go"] * 2


def test_mistakes_raise_the_package_s_own_errors(create, server):
    reference = {"known_speaker_names": ["a"], "known_speaker_references": [f"{server.url}/healthz"]}
    for fields, kind, code in [
        ({"audio": b"not audio"}, openai.BadRequestError, "bad_audio"),
        ({"response_format": "xml"}, openai.BadRequestError, "bad_request"),
        (reference, openai.BadRequestError, "bad_request"),
        ({"model": "../models/words"}, openai.NotFoundError, "not_found"),
    ]:
        with pytest.raises(kind) as raised:
            create(**fields)
        assert (raised.value.code, raised.value.type) == (code, "invalid_request_error")


def test_keys_origins_and_limits_hold(strict, kit):
    def create(key, repeats=1, **fields):
        return client(strict, key).audio.transcriptions.create(
            file=kit.wav("go", repeats=repeats), model="whisper-1", **fields
        )

    assert [(part["text"], part["stress"]) for part in create(kit.USER_KEY).utterances] == [("go", None)]
    with pytest.raises(openai.AuthenticationError):
        create("wrong")
    with pytest.raises(openai.PermissionDeniedError):
        create(kit.USER_KEY, extra_headers={"Origin": "https://other.example"})
    with pytest.raises(openai.APIStatusError, match="limit of 10 seconds"):
        create(kit.USER_KEY, repeats=10)


def test_models_are_listed(server):
    listed = [model.id for model in client(server).models.list()]
    assert listed == server.http.get("/v1/models").json()["models"]
    assert client(server).models.retrieve("words").id in listed


def test_speaker_references_may_be_ten_seconds_of_studio_audio(create, kit):
    def reference(name):
        file, samples = io.BytesIO(), say("left right go stop " * 4, speaker=name, take=2, rate=48000).samples
        soundfile.write(file, np.stack([samples[:480_000]] * 2, 1), 48000, "FLOAT", format="WAV")
        assert file.tell() > 2 << 20
        return f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}"

    known = {"known_speaker_names": ["ada", "ben"], "known_speaker_references": [reference("ada"), reference("ben")]}
    answer = create(kit.wav("left right go stop", speaker="ben"), response_format="diarized_json", **known)
    assert answer.utterances[0]["speaker"]["ranking"][0]["name"] == "ben"


def test_a_stored_set_is_named_in_the_options(create, kit, orders):
    answer = create(kit.wav("right"), extra_body={"options": json.dumps({"option_set": orders})})
    assert [(each["intent"], each["values"]) for each in answer.utterances] == [("turn", {"way": "right"})]
