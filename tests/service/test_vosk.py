"""Vosk's protocol, spoken as its own clients and its Asterisk module speak it."""

import io
import json
from urllib.parse import urlencode

import numpy as np
import pytest
import soundfile
from websockets.exceptions import InvalidStatus

from stentor.models.data.synthetic import say

EOF, RESET = '{"eof" : 1}', '{"reset" : 1}'


def pieces(audio, size=3200):
    return [audio[first : first + size] for first in range(0, len(audio), size)]


def config(**fields):
    return json.dumps({"config": fields})


def wideband(text):
    return (say(text, rate=16000, pause=0.6).samples * 32767).astype("<i2").tobytes()


@pytest.fixture
def talk(server, kit):
    def talk(*messages, path="/", to=server, **how):
        """Waits for the reply to each message but `config`, and checks that no other comes."""
        replies = []
        with to.connect(path, **how) as socket:
            for message in (*messages, EOF):
                socket.send(message)
                if not (isinstance(message, str) and "config" in message):
                    replies.append(json.loads(socket.recv(60)))
            assert (kit.rest_of(socket), socket.close_code) == ([], 1000)
        return replies

    return talk


def texts(replies):
    return [reply["text"] for reply in replies if reply.get("text")]


def test_without_config_it_hears_8_khz_as_the_native_stream_does(talk, server, kit):
    audio = kit.pcm("left") + kit.pcm("go stop", "angry")
    replies = talk(*pieces(audio))
    native = [event for event in server.hear(audio) if event["type"] == "final"]
    results = [reply for reply in replies if reply.get("text")]
    assert texts(replies) == ["left", "go stop"]
    assert all(("partial" in reply) != ("text" in reply) for reply in replies)
    assert "left" in [reply.get("partial") for reply in replies]
    for result, final in zip(results, native, strict=True):
        assert result["stress"]["style"] == final["stress"]["style"]
        assert [(word["word"], word["start"], word["end"]) for word in result["result"]] == [
            (word["word"], word["start"], word["end"]) for word in final["words"]
        ]
        assert all(set(word) == {"conf", "end", "start", "word"} for word in result["result"])


def test_messages_sent_without_waiting_each_get_a_reply(server, kit):
    messages = [*pieces(kit.pcm("left"), 321), b"", EOF]
    with server.connect("/", subprotocols=["ws"]) as socket:
        assert socket.subprotocol == "ws"
        for message in messages:
            socket.send(message)
        replies = kit.rest_of(socket)
    assert (len(replies), texts(replies)) == (len(messages), ["left"])


def test_one_long_message_loses_no_utterance(talk, kit):
    result, last = talk(kit.pcm("left") + kit.pcm("stop", "angry") + kit.pcm("go")[:3200] * 4)
    assert last.pop("summary")["utterances"] == 2
    assert (result["text"], last) == ("left stop", {"text": ""})
    assert [utterance["stress"]["style"] for utterance in result["utterances"]] == ["neutral", "angry"]


def test_a_float_rate_and_no_words(talk):
    audio = (say("right", rate=16000).samples * 32767).astype("<i2").tobytes()
    replies = talk('{ "config" : { "sample_rate" : 16000.0, "words" : 0, "unheard_of" : 1 } }', *pieces(audio))
    assert texts(replies) == ["right"]
    assert not any("result" in reply for reply in replies)


@pytest.mark.parametrize(("listed", "heard"), [(["[unk]"], ["go left", "[unk]"]), ([], ["go left"])])
def test_a_phrase_list_is_a_vocabulary_and_unk_names_the_rest(talk, kit, listed, heard):
    assert texts(talk(config(phrase_list=["left go", *listed]), *pieces(kit.pcm("go left") + kit.pcm("stop")))) == heard


def test_alternatives(talk, kit):
    first, last = talk(config(max_alternatives=20), kit.pcm("left") + kit.pcm("go")[:3200] * 4)
    best, *others = first["alternatives"]
    assert (best["text"], best["result"][0]["word"]) == ("left", "left")
    assert all(other["text"] != "left" and other["confidence"] <= best["confidence"] for other in others)
    assert last["alternatives"] == [{"text": "", "confidence": 1.0}]


def test_reset_ends_the_utterance_and_the_clock_runs_on(talk, kit):
    cut = kit.pcm("left")[:-8000]
    replies = talk(cut, RESET, RESET, config(phrase_list=["left"]), cut)
    assert [reply.get("text") for reply in replies] == [None, "left", "", None, "left"]
    gap = replies[4]["result"][0]["start"] - replies[1]["result"][0]["start"]
    assert gap == pytest.approx(len(cut) / 16000, abs=0.011)


def test_the_url_can_hold_options_and_the_speaker_rides_along(talk, nobody, kit):
    nobody.enrol("ada").raise_for_status()
    replies = talk(*pieces(kit.pcm("left go") + kit.pcm("stop")), path="/?" + urlencode({"phrases": "left go, right"}))
    (result,) = [reply for reply in replies if reply.get("text")]
    assert (result["text"], result["speaker"]["ranking"][0]["name"]) == ("left go", "ada")


def test_mistakes_are_named_and_a_model_is_never_a_path(server, kit):
    for message, code in [
        (config(model=str(server.data / "models" / "words")), "not_found"),
        (config(model="../models/words"), "not_found"),
        (config(sample_rate=1), "bad_message"),
        (config(phrase_list=['say "what" \\']), "bad_grammar"),
        (config(options={"nope": 1}), "bad_options"),
        ('{"hello": 1}', "bad_message"),
        ("EOS", "bad_message"),
    ]:
        with server.connect("/") as socket:
            socket.send(message)
            socket.send(bytes(320))
            assert [event["code"] for event in kit.rest_of(socket)] == [code]


def test_keys_origins_and_limits_hold(talk, strict, kit):
    audio, anonymous = wideband("go"), {"to": strict, "additional_headers": {}}
    assert texts(talk(config(key=kit.USER_KEY), audio, **anonymous)) == ["go"]
    replies = talk(audio, path=f"/?key={kit.USER_KEY}", **anonymous)
    assert (texts(replies), [reply["stress"] for reply in replies if "stress" in reply]) == (["go"], [None])
    assert kit.USER_KEY not in strict.log.read_text()
    for message in (audio, config(sample_rate=8000), config(key="wrong"), EOF):
        with strict.connect("/", additional_headers={}) as socket:
            socket.send(message)
            assert [event["code"] for event in kit.rest_of(socket)] == ["unauthorized"]
    with pytest.raises(InvalidStatus, match="403"):
        talk(to=strict, origin="https://other.example")
    with strict.stream(), strict.stream(), strict.connect("/") as socket:
        socket.send(audio)
        assert [event["code"] for event in kit.rest_of(socket)] == ["busy"]


def test_the_rate_comes_from_config_the_url_a_wav_header_or_the_setting(talk, strict, kit):
    wide, file = wideband("right"), io.BytesIO()
    soundfile.write(file, np.frombuffer(wide, "<i2"), 16000, format="WAV")
    expected = talk(config(sample_rate=16000), wide)[0]["result"]
    assert expected[0]["word"] == "right"
    for replies in (
        talk(wide, path="/?sample_rate=16000"),
        talk(config(words=True), wide, path="/?sample_rate=16000.0"),
        talk(config(sample_rate=16000), wide, path="/?sample_rate=8000"),
        talk(file.getvalue()),
        talk(wide, to=strict),
    ):
        assert replies[0]["result"] == expected
    assert texts(talk(kit.pcm("right"), path="/?sample_rate=8000", to=strict)) == ["right"]
    with strict.connect("/?sample_rate=16k") as socket:
        socket.send(wide)
        assert "sample_rate" in kit.rest_of(socket)[0]["message"]


@pytest.mark.parametrize(
    "query",
    [{"phrases": "left,[unk]"}, {"phrase_list": "left, [unk]"}, {"options": '{"phrases": ["[unk]", "left"]}'}],
)
def test_unk_in_the_url_gives_other_speech_a_text(talk, kit, query):
    replies = talk(*pieces(kit.pcm("left") + kit.pcm("stop")), path="/?" + urlencode(query))
    assert texts(replies) == ["left", "[unk]"]


def test_a_stored_set_is_named_in_the_url_or_in_config(talk, kit, orders):
    audio = pieces(kit.pcm("left") + kit.pcm("go"))
    for replies in (talk(*audio, path=f"/?option_set={orders}"), talk(config(options={"option_set": orders}), *audio)):
        assert [each["intent"] for reply in replies for each in reply.get("utterances", [])] == ["turn", None]
    assert texts(talk(config(phrase_list=["go"]), *audio, path=f"/?option_set={orders}")) == ["go"]


def test_a_keyword_comes_with_the_next_reply_and_wake_phrases_in_the_url(talk, kit):
    replies = talk(*pieces(kit.pcm("left stop go right left go right")), path="/?keywords=stop")
    (reply,) = [reply for reply in replies if "keywords" in reply]
    assert ([each["word"] for each in reply["keywords"]], "partial" in reply) == (["stop"], True)
    assert texts(talk(*pieces(kit.pcm("left") + kit.pcm("go right")), path="/?phrases=left,right&wake=go")) == ["right"]
