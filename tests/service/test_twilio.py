"""Twilio's messages as its manual gives them, a subscriber, and a webhook's receiver on loopback."""

import asyncio
import base64
import hmac
import io
import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from socket import SHUT_RDWR
from socket import socket as tcp_socket

import numpy as np
import pytest
import soundfile
from websockets.exceptions import InvalidStatus

from stentor.engine.errors import OptionsError
from stentor.service import webhook
from stentor.service.errors import BusyError
from stentor.service.live.twilio.broker import Broker
from stentor.service.settings import Settings
from stentor.service.storage.database import Database

SECRET = "webhook-secret-0123456789"


def packets(pcm, track="inbound", at=0):
    """20 ms of mu-law each."""
    file = io.BytesIO()
    soundfile.write(file, np.frombuffer(pcm, "<i2"), 8000, format="RAW", subtype="ULAW")
    audio = file.getvalue()
    return [(at + first // 8, track, audio[first : first + 160]) for first in range(0, len(audio), 160)]


@contextmanager
def calling(server, media, sid="1", tracks=("inbound",), **parameters):
    numbers = count(1)

    def send(event, body):
        socket.send(json.dumps({"event": event, "sequenceNumber": str(next(numbers)), event: body, "streamSid": "MZ"}))

    names = {"accountSid": "AC0", "callSid": f"CA{sid}"}
    audio = {"tracks": tracks, "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}}
    with server.connect("/v1/twilio", additional_headers={}) as socket:
        socket.send('{"event": "connected", "protocol": "Call", "version": "1.0.0"}')
        send("start", {**names, **audio, "streamSid": f"MZ{sid}", "customParameters": parameters})
        for chunk, (time, track, audio) in enumerate(sorted(media), 1):
            payload = base64.b64encode(audio).decode()
            send("media", {"track": track, "chunk": str(chunk), "timestamp": str(time), "payload": payload})
        yield socket, send


@pytest.fixture
def call(kit):
    def call(server, media, **how):
        with calling(server, media, **how) as (socket, send):
            send("dtmf", {"track": "inbound_track", "digit": "1"})
            send("stop", {})
            assert (kit.rest_of(socket), socket.close_code) == ([], 1000)

    return call


@contextmanager
def subscribed(server, **fields):
    with server.connect("/v1/twilio/events", additional_headers={}) as socket:
        socket.send(json.dumps({"type": "subscribe", **fields}))
        assert json.loads(socket.recv(60)) == {"type": "subscribed"}
        yield socket


def one_call(subscriber):
    events = [json.loads(subscriber.recv(60))]
    while events[-1]["type"] != "stopped":
        events.append(json.loads(subscriber.recv(60)))
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    return events


def finals(events):
    return [event for event in events if event["type"] == "final"]


@pytest.fixture
def receiver():
    """Keeps what is posted to it, and answers with its `statuses` and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_each_track_is_heard_apart_on_the_call_s_clock(server, call, kit):
    media = packets(kit.pcm("left go stop right", "angry")) + packets(kit.pcm("stop", speaker="ben"), "outbound", 300)
    options = json.dumps({"alert": {"seconds": 0.5}})
    with subscribed(server) as subscriber:
        call(server, media, tracks=["inbound", "outbound"], options=options, agent="7")
        events = one_call(subscriber)
    assert events[0]["parameters"] == {"agent": "7"}
    assert {(event["call_sid"], event["stream_sid"]) for event in events} == {("CA1", "MZ1")}
    heard = {event["track"]: event for event in finals(events)}
    assert (heard["inbound"]["text"], heard["outbound"]["text"]) == ("left go stop right", "stop")
    assert heard["outbound"]["start"] - heard["inbound"]["start"] == pytest.approx(0.3, abs=0.06)
    assert ("inbound", "raised") in [(event["track"], event["state"]) for event in events if event["type"] == "alert"]


def test_a_hole_moves_the_clock_and_a_paused_track_still_gets_its_final(server, kit):
    cut = kit.pcm("left")[:-8000]
    media = packets(cut, "outbound") + packets(kit.pcm("go")) + packets(kit.pcm("go"), at=3_600_000)
    with subscribed(server) as subscriber, calling(server, media, tracks=["inbound", "outbound"]):
        heard = [kit.next_of(subscriber, "final") for _ in range(3)]
    assert [event["text"] for event in heard if event["track"] == "outbound"] == ["left"]
    first, second = [event["words"][0]["start"] for event in heard if event["track"] == "inbound"]
    assert second - first == pytest.approx(3600, abs=0.05)


def test_a_dropped_call_gives_its_last_words_and_a_mistake_is_reported(server, call, kit):
    with subscribed(server, call_sid="CA2") as subscriber:
        call(server, packets(kit.pcm("go")))
        with calling(server, packets(kit.pcm("left")[:-8000]), sid="2", phrases="left, right"):
            pass
        assert [event["text"] for event in finals(one_call(subscriber))] == ["left"]
        for media, how, code in [([], {"phrases": "up"}, "bad_grammar"), ([(0, "outbound", b"")], {}, "bad_message")]:
            with calling(server, media, sid="2", **how) as (socket, _):
                assert kit.rest_of(socket) == []  # Twilio's socket goes one way
                assert socket.close_reason == one_call(subscriber)[1]["code"] == code


def test_keys_origins_and_limits_hold(strict, call, kit):
    with subscribed(strict, key=kit.ADMIN_KEY) as everything, subscribed(strict, key=kit.USER_KEY, call_sid="CA1"):
        for parameters in ({}, {"key": "wrong"}):
            with calling(strict, [], **parameters) as (socket, _):
                assert (kit.rest_of(socket), socket.close_code, socket.close_reason) == ([], 1008, "unauthorized")
        call(strict, packets(kit.pcm("go")), key=kit.USER_KEY)
        events = one_call(everything)
        assert [(event["text"], event["stress"]) for event in finals(events)] == [("go", None)]
        assert kit.USER_KEY not in json.dumps(events)
        with strict.stream(), calling(strict, [], tracks=["inbound", "outbound"], key=kit.USER_KEY):
            assert one_call(everything)[1]["code"] == "busy"
        with pytest.raises(TimeoutError):  # a subscriber is never idle
            everything.recv(1.6)
    for fields, code in [({"call_sid": "CA1"}, "unauthorized"), ({"key": kit.USER_KEY}, "forbidden")]:
        with strict.connect("/v1/twilio/events", additional_headers={}) as socket:
            socket.send(json.dumps({"type": "subscribe", **fields}))
            assert [event["code"] for event in kit.rest_of(socket)] == [code]
    for path in ("/v1/twilio", "/v1/twilio/events"):
        with pytest.raises(InvalidStatus, match="403"), strict.connect(path, origin="https://other.example"):
            pass


def test_two_workers_reach_every_subscriber_and_only_the_operator_s_webhook(launch, receiver, call, kit, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = launch(workers=2, twilio_webhook=f"{receiver.url}/hook", twilio_webhook_secret=SECRET).ready()
    kit.wait_until(lambda: server.log.read_text().count("kernels are warm") == 2)
    with ExitStack() as stack:
        subscribers = [stack.enter_context(subscribed(server)) for _ in range(8)]
        call(server, packets(kit.pcm("go")), webhook=f"{receiver.url}/theirs")
        with calling(server, packets(kit.pcm("left")[:-8000]), sid="2"):
            first, *others = map(one_call, subscribers)
            assert all(events == first for events in others)
            kit.next_of(subscribers[0], "started")
            server.terminate()
            last = kit.rest_of(subscribers[0])
    assert [event.get("text") or event.get("code") for event in last[:2]] == ["left", "shutting_down"]
    assert server.process.wait(30) == 0
    posted = [json.loads(body) for *_, body in receiver.posts]
    assert [event for event in posted if event["call_sid"] == "CA1"] == first
    assert [event["text"] for event in finals(posted)] == ["go", "left"]
    for path, headers, body in receiver.posts:
        signed = f"{headers['Stentor-Timestamp']}.".encode() + body
        assert (path, headers["Stentor-Signature"]) == (
            "/hook",
            hmac.new(SECRET.encode(), signed, "sha256").hexdigest(),
        )


def test_the_webhook_serves_every_stream_and_job(launch, receiver, call, kit, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    kinds = "final,alert,error,stopped,file,done"
    server = launch(webhook=receiver.url, webhook_secret=SECRET, webhook_events=kinds).ready()
    shout = kit.pcm("left go stop right", "angry")
    with server.connect("/v1/stream?label=desk%207") as socket:
        for message in ('{"type": "start", "sample_rate": 8000}', shout, '{"type": "end"}'):
            socket.send(message)
        ready, *_, done = kit.rest_of(socket)
    with server.connect("/") as socket:
        for message in (kit.pcm("go"), '{"reset": 1}', shout, '{"eof": 1}'):
            socket.send(message)
        last_reply = kit.rest_of(socket)[-1]
    with server.stream() as socket:
        socket.socket.shutdown(SHUT_RDWR)
    call(server, packets(shout))
    files = [("files", ("a.wav", kit.wav("left go stop right", "angry"))), ("files", ("b.txt", b"junk"))]
    job = server.http.post("/v1/jobs", files=files).json()["id"]
    kit.wait_until(lambda: sum(json.loads(body)["type"] in ("stopped", "done") for *_, body in receiver.posts) == 5)
    posted = {}
    for _, headers, body in receiver.posts:
        signed = f"{headers['Stentor-Timestamp']}.".encode() + body
        assert headers["Stentor-Signature"] == hmac.new(SECRET.encode(), signed, "sha256").hexdigest()
        posted.setdefault(json.loads(body)["id"], []).append(json.loads(body))
    assert sorted((events[0]["source"], " ".join(e["type"] for e in events)) for events in posted.values()) == [
        ("job", "alert file file done"),
        ("stream", "final alert stopped"),
        ("stream", "stopped"),
        ("twilio", "final alert stopped"),
        ("vosk", "final final alert stopped"),
    ]
    assert (posted[ready["id"]][-1]["label"], posted[ready["id"]][-1]["summary"]) == ("desk 7", done["summary"])
    assert posted["MZ1"][-1]["summaries"]["inbound"]["alerts"] == posted[job][1]["summary"]["alerts"] == 1
    assert (posted[job][2]["name"], posted[job][2]["error"]["code"]) == ("b.txt", "bad_audio")
    assert last_reply["summary"]["moments"][0]["start"] > len(kit.pcm("go")) / 16000


def test_the_webhook_tries_again_in_order_and_follows_no_redirect(receiver, monkeypatch, caplog):
    async def post():
        hook = webhook.Webhook(receiver.url, None)
        for body in (b"1", b"2", b"3", b"4"):
            hook.post("MZ1", body)
        await hook.close()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(webhook, "WAITS", (0, 0, 0))
    receiver.statuses += [503, 200, 307, 500, 429, 500]
    asyncio.run(post())
    assert [(path, body) for path, _, body in receiver.posts] == [("/", bytes([n])) for n in b"1123334"]
    assert [record.cause for record in caplog.records if record.name == webhook.__name__] == [
        "status 307",
        "status 500",
    ]
    with pytest.raises(OptionsError, match="twilio_webhook"):
        Settings.load(twilio_webhook="example")


@pytest.fixture
def closed_port():
    with tcp_socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Inbox(asyncio.Queue):
    """In place of a subscriber's socket."""

    unsent_bytes, send, end_input = 0, asyncio.Queue.put_nowait, asyncio.Queue.put_nowait


def test_a_subscriber_who_stops_reading_is_told_and_dropped_alone(tmp_path):
    async def publish():
        broker, stalled, reading = Broker(settings, None), Inbox(), Inbox()
        stalled.unsent_bytes = 5 << 20
        async with broker.subscription(stalled, None), broker.subscription(reading, None):
            with pytest.raises(BusyError):
                await broker.subscription(Inbox(), None).__aenter__()
            broker.publish(event)
            broker.publish(event)
            assert [await reading.get(), await reading.get()] == [event, event]
            assert (stalled.qsize(), stalled.get_nowait().code) == (1, "idle")

    settings, event = Settings.load(data=tmp_path, max_streams=2), {"call_sid": "CA1", "stream_sid": "MZ1"}
    asyncio.run(publish())


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://stentor@{host}/{name}?options=-c%20statement_timeout%3D60000&application_name=two%20words",
        "postgresql://stentor:two%20words@/{name}?host=127.0.0.1:{closed}&host={host}",
        "postgresql://stentor@127.0.0.1:{closed},{host}/{name}",
    ],
)
def test_replicas_share_events_through_postgresql(database_url, tmp_path, kit, closed_port, form):
    async def relay():
        here, there, inbox = Broker(settings, database), Broker(settings, database), Inbox()
        async with asyncio.timeout(30), there.subscription(inbox, None):
            for event in events:
                here.publish(event)
            assert [await inbox.get() for _ in events] == events
            with kit.database_away(database_url):
                assert (await inbox.get()).code == "storage_unavailable"

    host, name = database_url.partition("@")[2].split("/")
    settings = Settings.load(database_url=form.format(host=host, name=name, closed=closed_port), data=tmp_path)
    database = Database(settings)
    events = [{"call_sid": "CA1", "stream_sid": "MZ1", "text": text} for text in ("go", "go", "𝄞 \n" * 9000)]
    asyncio.run(relay())
    database.close()


def test_a_call_names_a_stored_set(server, call, kit, orders):
    with subscribed(server) as subscriber:
        call(server, packets(kit.pcm("left")), option_set=orders)
        events = one_call(subscriber)
    assert events[0]["parameters"] == {}
    assert [(final["intent"], final["values"]) for final in finals(events)] == [("turn", {"way": "left"})]


def test_a_keyword_reaches_the_webhook_and_subscribers_while_the_talk_goes_on(launch, receiver, kit):
    server = launch(twilio_webhook=receiver.url, twilio_webhook_secret=SECRET).ready()
    unfinished = packets(kit.pcm("left stop go right left go right")[:-12_000], at=60_000)
    with subscribed(server) as subscriber, calling(server, unfinished, keywords="stop"):
        keyword = kit.next_of(subscriber, "keyword", "final")
        kit.wait_until(lambda: keyword in [json.loads(body) for _, _, body in receiver.posts])
    assert (keyword["type"], keyword["word"], keyword["track"]) == ("keyword", "stop", "inbound")
    assert 60 < keyword["start"] < keyword["end"] < 63
