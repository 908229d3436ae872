import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from stentor.engine.errors import OptionsError
from stentor.service.access import Access
from stentor.service.errors import ForbiddenError
from stentor.service.server import serve
from stentor.service.settings import Settings


def call(server, method, path, key=None, **headers):
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.request(method, server.url + path, headers=headers, trust_env=False)


def refused_with(server, **how):
    with pytest.raises(InvalidStatus) as refusal:
        server.connect(**how)
    return refusal.value.response.status_code


def test_every_call_but_the_probes_needs_a_key(strict, kit):
    paths = strict.http.get("/openapi.json").json()["paths"]
    statuses = {}
    for pattern, methods in paths.items():
        for method in methods:
            path = pattern.replace("{", "").replace("}", "")
            statuses[method, pattern] = [call(strict, method, path, key).status_code for key in (None, kit.USER_KEY)]
    assert {path for (_, path), (keyless, _) in statuses.items() if keyless != 401} == {"/healthz", "/readyz"}
    assert {operation for operation, (_, user) in statuses.items() if user == 403} == {
        ("post", "/v1/speakers/{name}"),
        ("delete", "/v1/speakers/{name}"),
        ("get", "/v1/speakers/{name}/export"),
        ("put", "/v1/speakers/{name}/export"),
        ("put", "/v1/option-sets/{name}"),
        ("delete", "/v1/option-sets/{name}"),
    }
    assert call(strict, "GET", "/v1/speakers", "wrong").status_code == 401
    assert call(strict, "GET", "/v1/speakers/ada%2Fexport", kit.USER_KEY).status_code == 403
    assert call(strict, "DELETE", "/v1/speakers/ada", kit.ADMIN_KEY).status_code == 404


def test_a_socket_shows_its_key_in_a_header_or_in_start(strict, kit):
    assert refused_with(strict, additional_headers={"Authorization": "Bearer wrong"}) == 401
    for key, answer in [(None, "unauthorized"), ("wrong", "unauthorized"), (kit.USER_KEY, None)]:
        with strict.connect(additional_headers={}) as websocket:
            websocket.send(json.dumps({"type": "start", "key": key}))
            assert kit.next_of(websocket, "ready", "error").get("code") == answer


def test_a_foreign_page_cannot_use_a_local_server(server):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert call(server, "POST", "/v1/recognize", Origin=origin).status_code == 403
        assert refused_with(server, origin=origin) == 403
    assert call(server, "GET", "/v1/speakers", Host="rebound.example").status_code == 403
    assert call(server, "GET", "/v1/speakers", Origin=server.url).status_code == 200
    with server.connect(origin=server.url) as websocket:
        assert websocket.ping().wait(30)


def test_a_socket_for_a_foreign_host_is_refused(server):
    handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Host": "rebound.example"}
    assert call(server, "GET", "/v1/stream", **handshake).json()["code"] == "forbidden"


def test_an_operator_can_allow_hosts_and_origins(strict, kit):
    site = {"Host": "eu.speech.example", "Origin": "https://app.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for reply in (
        call(strict, "OPTIONS", "/v1/recognize", **site, **asking),
        call(strict, "GET", "/v1/speakers", kit.USER_KEY, **site),
    ):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, "https://app.example")


@pytest.mark.parametrize("host", ["localhost.other.example", "127.0.0.1.other.example", "[::1", "", None])
def test_hosts_that_only_look_local_are_refused(host):
    with pytest.raises(ForbiddenError):
        Access(Settings.load()).check_site(host, None)


def test_listening_beyond_loopback_needs_a_key(tmp_path):
    with pytest.raises(OptionsError, match="STENTOR_API_KEYS"):
        serve(Settings.load(host="0.0.0.0", data=tmp_path))


def test_a_taken_port_is_named(server, tmp_path):
    with pytest.raises(OptionsError, match="in use"):
        serve(Settings.load(port=server.port, data=tmp_path))


def test_a_bad_setting_is_named_and_not_quoted(monkeypatch):
    monkeypatch.setenv("STENTOR_API_KEYS", "hunter2")
    with pytest.raises(OptionsError, match=r"api_keys.*16 characters") as refusal:
        Settings.load()
    assert "hunter2" not in str(refusal.value)


def test_logs_are_json_and_hold_no_key_name_or_transcript(strict, kit):
    strict.enrol("Secretname", voice="ada").raise_for_status()
    strict.recognize(kit.wav("left"), phrases=["left"]).raise_for_status()
    strict.recognize(kit.wav("left"), phrases=["secretword"])
    strict.hear(kit.pcm("left"), "secretword")
    strict.http.delete("/v1/speakers/Secretname").raise_for_status()
    kit.wait_until(lambda: "DELETE /v1/speakers/{name}" in [record.get("route") for record in strict.records()])
    assert any(record["message"] == "stream" for record in strict.records())
    assert not [word for word in ("secret", "left", "0123456789") if word in strict.log.read_text().lower()]
