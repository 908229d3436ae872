import json

import pytest

from stentor.engine import Recognizer
from stentor.engine.errors import OptionsError

SETS = "/v1/option-sets"


def test_put_get_list_replace_and_delete(server):
    first = server.http.put(f"{SETS}/a-1.x", json={"phrases": ["left"], "alert": {"seconds": 2}}).json()
    assert first["options"] == {"phrases": ["left"], "alert": {"seconds": 2}}
    assert server.http.get(f"{SETS}/a-1.x").json() == first
    second = server.http.put(f"{SETS}/a-1.x", json={"keywords": ["go"]}).json()
    assert (second.pop("options"), second["created"]) == ({"keywords": ["go"]}, first["created"])
    assert second in server.http.get(SETS).json()["option_sets"]
    assert [server.http.delete(f"{SETS}/a-1.x").status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("orders", '{"phrases": ["zebra"]}', "zebra"),
        ("orders", '{"option_set": "orders"}', "cannot name another"),
        ("orders", '{"phrase": ["go"]}', "unknown field"),
        ("orders", '{"speakers": ["nobody"]}', "nobody"),
        ("orders", "", "Invalid JSON"),
        pytest.param("orders", " " * (1 << 21), "no larger than", id="large"),
        ("two words", "{}", "1 to 64"),
        ("orders%0A", "{}", "1 to 64"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(server, orders, name, body, cause):
    before = server.http.get(f"{SETS}/{orders}").json()
    reply = server.http.put(f"{SETS}/{name}", content=body)
    assert reply.is_client_error
    assert cause in reply.json()["message"]
    assert server.http.get(f"{SETS}/{orders}").json() == before


def test_a_request_s_own_fields_replace_the_set_s(server, orders, kit):
    def heard(text, **options):
        return server.recognize(kit.wav(text), option_set=orders, **options).json()["utterances"][0]

    assert (heard("left")["intent"], heard("left")["values"], heard("go")["intent"]) == ("turn", {"way": "left"}, None)
    assert (heard("left", stress=False)["intent"], heard("left", stress=False)["stress"]) == ("turn", None)
    assert heard("go", phrases=["go"])["text"] == "go"
    assert server.recognize(kit.wav("go"), option_set="absent").status_code == 404


def test_a_stream_keeps_its_set_until_it_names_one_again(server, orders, kit):
    def configure(**options):
        websocket.send(json.dumps({"type": "configure", "options": options}))
        return kit.next_of(websocket, "configured", "error").get("code")

    def hear(text):
        websocket.send(kit.pcm(text) + bytes(16000))
        return kit.next_of(websocket, "final")

    with server.stream(option_set=orders, alternatives=2) as websocket:
        server.http.put(f"{SETS}/{orders}", json={"grammar": "public <move> = go;"}).raise_for_status()
        assert (configure(min_confidence=0.1), configure(option_set="absent")) == (None, "not_found")
        assert hear("left")["intent"] == "turn"
        assert configure(option_set=orders) is None
        final = hear("go")
        assert (final["intent"], "alternatives" in final) == ("move", False)
        server.http.put(f"{SETS}/{orders}", json={"model": "en"}).raise_for_status()
        assert configure(option_set=orders) == "bad_options"


def test_a_set_outlives_a_speaker_that_it_names(nobody, orders, kit):
    for name in ("ada", "ben"):
        nobody.enrol(name).raise_for_status()
    nobody.http.put(f"{SETS}/{orders}", json={"speakers": ["ada", "ben"]}).raise_for_status()
    nobody.http.delete("/v1/speakers/ben").raise_for_status()
    (utterance,) = nobody.recognize(kit.wav("left go"), option_set=orders).json()["utterances"]
    assert [each["name"] for each in utterance["speaker"]["ranking"]] == ["ada"]


def test_the_library_has_no_sets_and_says_so(word_model):
    with pytest.raises(OptionsError, match="stored on a server"):
        Recognizer(word_model, option_set="orders")
