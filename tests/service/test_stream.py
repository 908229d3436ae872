import json

import pytest
from websockets.exceptions import InvalidStatus

from stentor.engine import Recognizer


def finals(events):
    return [(event["text"], event["start"], event["end"]) for event in events if event["type"] == "final"]


@pytest.mark.parametrize("size", [7, 1600, 1 << 20])
def test_any_cut_gives_the_librarys_finals_and_a_whole_trace(server, kit, word_model, size):
    audio = kit.pcm("left", "angry") + kit.pcm("go stop")
    stream = Recognizer(word_model).stream(8000)
    expected = stream.feed(audio) + stream.finish()
    events = server.hear(*(audio[i : i + size] for i in range(0, len(audio), size)))
    assert finals(events) == finals(expected)
    assert [text for text, *_ in finals(events)][:2] == ["left", "go stop"]
    assert [step for e in events for step in e.get("path", [])] == [s for e in expected for s in e.get("path", [])]
    assert (events[-1]["type"], events[-1]["duration"]) == ("done", len(audio) / 16000)
    assert events[-1]["summary"]["utterances"] == len(finals(events))


def test_a_final_comes_at_the_endpoint_and_the_close_is_normal(server, kit):
    with server.stream() as websocket:
        audio = kit.pcm("right") + kit.pcm("") * 2
        websocket.send([audio[:1001], b"", audio[1001:]])  # one message in three frames
        assert websocket.ping().wait(30)
        assert kit.next_of(websocket, "final")["text"] == "right"
        websocket.send(['{"type":', '"end"}'])
        assert kit.rest_of(websocket)[-1]["type"] == "done"
        assert websocket.close_code == 1000


def test_phrases_are_swapped_mid_stream(server, kit):
    def configure(**options):
        return json.dumps({"type": "configure", "options": options})

    go, grammar = kit.pcm("go") + kit.pcm("") * 2, "#JSGF V1.0; grammar g; public <a> = left | go;"
    events = server.hear(go, configure(phrases=["left"]), go, configure(grammar=grammar), go, phrases=["go"])
    texts = [text for text, *_ in finals(events)]
    assert (texts[0], texts[1] != "go", texts[2]) == ("go", True, "go")
    assert [event["type"] for event in events].count("configured") == 2


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "Invalid JSON"),
        pytest.param(" " * 2_000_000, "1048576 characters", id="long"),
        pytest.param(json.dumps({"type": "end"} | dict.fromkeys(range(5000))), "5000 fields", id="many faults"),
        ('{"type": "pause"}', "pause"),
        ('{"type": "start"}', "started already"),
        ('{"type": "configure", "options": {"phrases": ["sideways"]}}', "sideways"),
        ('{"type": "configure", "options": {"model": "other"}}', "cannot change its model"),
        ('{"type": "configure", "options": {"speakers": ["nobody"]}}', "nobody"),
    ],
)
def test_a_stream_goes_on_after_a_bad_message(server, kit, message, cause):
    audio = kit.pcm("stop")
    events = server.hear(audio[:9000], message, audio[9000:])
    (error,) = (event for event in events if event["type"] == "error")
    assert cause in error["message"]
    assert not error["fatal"]
    assert finals(events)[0][0] == "stop"


@pytest.mark.parametrize(
    ("messages", "code", "cause"),
    [
        ([b"\0\0"], "bad_message", "first message"),
        (['{"type": "end"}'], "bad_message", "first message"),
        (['{"type": "start", "encoding": "opus"}'], "bad_message", "encoding"),
        (['{"type": "start", "sample_rate": 1}'], "bad_message", "sample_rate"),
        (['{"type": "start", "rate": 8000}'], "bad_message", "rate: unknown field"),
        (['{"type": "start", "options": {"colour": 1}}'], "bad_options", "colour"),
        (['{"type": "start", "options": {"tracks": "split"}}'], "bad_options", "one track"),
        (['{"type": "start", "options": {"model": "/etc/hostname"}}'], "not_found", "no model is installed"),
        (['{"type": "start", "encoding": "pcm_f32le"}', b"\xff" * 4000], "bad_audio", "NaN"),
    ],
)
def test_a_fatal_mistake_is_named_before_the_close(server, kit, messages, code, cause):
    with server.connect() as websocket:
        for message in messages:
            websocket.send(message)
        error = kit.rest_of(websocket)[-1]
        assert (error["code"], error["fatal"], websocket.close_code) == (code, True, 1008)
        assert cause in error["message"]


def test_audio_sent_as_text_is_named(server, kit):
    with server.stream() as websocket:
        websocket.send(b"\xff\xfe", text=True)
        assert "binary" in kit.rest_of(websocket)[-1]["message"]


def test_an_unknown_path_is_named(server):
    with pytest.raises(InvalidStatus) as refusal:
        server.connect("/v1/steam")
    assert refusal.value.response.status_code == 404
    assert b"/v1/stream" in refusal.value.response.body


def test_a_live_stream_follows_enrolment_and_deletion(nobody, kit):
    with nobody.stream() as websocket:

        def speaker():
            websocket.send(kit.pcm("left right go") + kit.pcm("") * 2)
            return kit.next_of(websocket, "final")["speaker"]

        assert speaker() is None
        nobody.enrol("ada").raise_for_status()
        assert kit.wait_until(speaker)["ranking"][0]["name"] == "ada"
        nobody.http.delete("/v1/speakers/ada").raise_for_status()
        kit.wait_until(lambda: speaker() is None)


def test_flush_gives_the_final_of_audio_that_stops_dead_and_the_stream_goes_on(server, kit):
    with server.stream(phrases=["left", "stop"]) as websocket:
        for word in ("left", "stop"):
            websocket.send(kit.pcm(word)[:-9000])
            websocket.send('{"type": "flush"}')
            assert kit.next_of(websocket, "final", "flushed").get("text") == word
            assert kit.next_of(websocket, "final", "flushed") == {"type": "flushed"}
        websocket.send('{"type": "flush"}')
        assert kit.next_of(websocket, "final", "flushed") == {"type": "flushed"}


def test_a_keyword_event_comes_before_the_final_that_lists_it(server, kit):
    events = server.hear(kit.pcm("left stop go right"), keywords={"stop": 0.3})
    keyword, final = (event for event in events if event["type"] in ("keyword", "final"))
    assert [{"type": "keyword", **each} for each in final["keywords"]] == [keyword]
