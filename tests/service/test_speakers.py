import unicodedata
from urllib.parse import quote

import pytest


def best(server, audio, **options):
    return server.recognize(audio, **options).json()["utterances"][0]["speaker"]["ranking"][0]["name"]


def test_enrol_add_list_export_delete_and_import(nobody, kit):
    http, probe = nobody.http, kit.wav("stop go right left", speaker="ben", take=9)
    assert nobody.enrol("ada").json()["clips"] == 2
    first = nobody.enrol("ben").json()
    added = nobody.enrol("ben", take=5).json()
    assert (added["clips"], added["seconds"] > first["seconds"]) == (4, True)
    assert [speaker["name"] for speaker in http.get("/v1/speakers").json()["speakers"]] == ["ada", "ben"]
    assert best(nobody, probe) == best(nobody, probe, speaker_method="hmm2") == "ben"
    assert best(nobody, probe, speakers=["ada"]) == "ada"
    before = nobody.recognize(probe).json()

    export = http.get("/v1/speakers/ben/export").content
    assert http.delete("/v1/speakers/ben").status_code == 204
    assert http.delete("/v1/speakers/ben").status_code == http.get("/v1/speakers/ben").status_code == 404
    assert best(nobody, probe) == "ada"
    assert http.put("/v1/speakers/ben/export", content=export[:-9]).json()["code"] == "bad_speaker"
    assert http.put("/v1/speakers/ben/export", content=export).json()["seconds"] == added["seconds"]
    assert nobody.recognize(probe).json() == before


@pytest.mark.parametrize("name", ["José Ñ", "李雷", "علی‌رضا", "o'); DROP TABLE speakers;--", "..\\%2F?#"])
def test_names_are_text_in_any_script(nobody, kit, name):
    decomposed = unicodedata.normalize("NFD", name)
    assert nobody.enrol(decomposed, voice="ada").json()["name"] == name
    assert best(nobody, kit.wav("left right go"), speakers=[decomposed]) == name
    assert nobody.http.get(f"/v1/speakers/{quote(name, safe='')}").json()["clips"] == 2


def test_a_refused_enrolment_stores_nothing(nobody, kit):
    good = ("files", kit.wav("left right go stop " * 2))
    for path, files, cause in [
        ("ada", [good, ("files", b"junk")], "recording 2"),
        ("ada", [("files", kit.wav(""))], "speech"),
        ("x" * 101, [good], "100 characters"),
        ("a%0Ab", [good], "control character"),
    ]:
        reply = nobody.http.post(f"/v1/speakers/{path}", files=files)
        assert (reply.status_code, cause in reply.json()["message"]) == (422, True), reply.text
    assert nobody.http.get("/v1/speakers").json() == {"speakers": []}


def test_another_person_is_refused_as_an_addition_and_on_request_in_a_new_name(nobody, speech):
    def enrol(name, *speakers, **fields):
        clips = [speech / "crema" / f"{who}_{said}_NEU_XX.opus" for who in speakers for said in ("TIE", "IOM", "IWW")]
        files = [("files", clip.read_bytes()) for clip in clips]
        return nobody.http.post(f"/v1/speakers/{name}", files=files, data={"model": "en-light"} | fields).status_code

    assert [enrol("ada", 1010), enrol("ada", 1032), enrol("ada", 1032, force="true")] == [200, 409, 200]
    assert [enrol("pair", 1010, 1032, force="false"), enrol("pair", 1010, 1032)] == [409, 200]
