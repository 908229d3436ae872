"""The console in real Chromium, against real servers, with a file as its microphone."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from stentor.engine.audio.files import read_audio
from stentor.service.formats import FORMATS, render

MARKUP = '<img src=x onerror="alert(1)"> & Zoë?'
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *(
        "--disable-component-update",
        "--disable-sync",
        "--use-fake-device-for-media-stream",
        "--deny-permission-prompts",
    ),
]
NOTE_TRACKS = """{
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (how) => {
        const media = await ask(how);
        window.track = media.getAudioTracks()[0];
        return media;
    };
}"""
NOTE_AUDIO_SIZES = """() => {
    const send = WebSocket.prototype.send;
    window.sizes = [];
    WebSocket.prototype.send = function (data) {
        if (typeof data !== "string") sizes.push(data.byteLength);
        send.call(this, data);
    };
}"""
# For each lane, the columns at which the path's ink lies along its middle.
PATH_IN_LANES = """() => {
    const canvas = document.querySelector("canvas"), top = canvas.getBoundingClientRect().top;
    return Object.fromEntries([...document.querySelectorAll("[data-row=lane]")].map((lane) => {
        const box = lane.getBoundingClientRect(), y = Math.round(box.top + box.height / 2 - top);
        const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
        const inked = (x) => Math.max(...data.slice(4 * x, 4 * x + 3)) < 90 && data[4 * x + 3] > 220;
        return [lane.textContent, [...Array(canvas.width).keys()].filter(inked)];
    }));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    """Chromium plays this file once, each time that a page opens the microphone."""
    return tmp_path_factory.mktemp("microphone") / "sound.wav"


@pytest.fixture(scope="module")
def browser(microphone):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}%noloop"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens the console. No page may throw, break its policy, or ask anything of another origin."""
    contexts, faults = [], []

    def visit(server, **how):
        contexts.append(browser.new_context(**{"permissions": ["microphone"], "reduced_motion": "reduce"} | how))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: server.url not in request.url and faults.append(request.url))
        page.add_init_script(NOTE_TRACKS)
        page.goto(server.url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def clip(kit, tmp_path):
    path = tmp_path / "two orders.wav"
    soundfile.write(path, np.frombuffer(kit.pcm("left go") + kit.pcm("stop", "angry"), "<i2"), 8000)
    return path


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def ready(page):
    expect(page.locator("#status")).to_have_text("Ready")
    return page


def said(page):
    return page.locator("#log td:nth-child(2) bdi")


def open_file(page, path):
    with page.expect_file_chooser() as chooser:
        button(page, "Open a file").press("Enter")
    chooser.value.set_files(path)


def download(page, title):
    page.get_by_label("Format of the download").select_option(label=title)
    with page.expect_download() as saved:
        button(page, "Download").click()
    return saved.value.suggested_filename, Path(saved.value.path()).read_bytes()


def check_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_the_files_are_served_under_a_strict_policy_and_need_no_key(strict):
    anonymous = {"Authorization": ""}
    page = strict.http.get("/", headers=anonymous)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    for path in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        reply = strict.http.get(f"/{path}", headers=anonymous)
        assert reply.status_code == 200
        assert strict.http.get(f"/{path}", headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    assert strict.http.get("/console/__init__.py").status_code == 404


def test_it_listens_unprocessed_and_swaps_phrases_in_mid_stream(visit, server, microphone, kit):
    microphone.write_bytes(kit.wav("left", repeats=60))
    page = ready(visit(server))
    page.get_by_role("textbox", name="Phrases").fill("left, stop")
    button(page, "Listen").press("Enter")
    expect(said(page).filter(has_text="left").first).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("left, neutral, stress")
    settings = page.evaluate("track.getSettings()")
    assert [settings[name] for name in ("autoGainControl", "noiseSuppression", "echoCancellation")] == [False] * 3

    page.get_by_role("textbox", name="Phrases").fill("zebra")
    expect(page.locator("#options-status")).to_contain_text("zebra")
    page.get_by_role("radio", name="Grammar").check()
    page.get_by_role("textbox", name="Grammar").fill("#JSGF V1.0; grammar g; public <a> = (left | go) {way};")
    expect(page.locator("#log")).to_contain_text("way = left")

    button(page, "Stop").press("Enter")
    expect(page.locator("#status")).to_contain_text("Microphone")
    assert page.evaluate("track.readyState") == "ended"
    result = json.loads(download(page, "JSON")[1])
    assert len(result["trace"]["path"]) == pytest.approx(result["duration"] / result["frame_step"], abs=1)
    assert [each["text"] or "no match" for each in result["utterances"]] == said(page).all_text_contents()
    assert download(page, "Praat TextGrid") == ("microphone.TextGrid", render(result, "textgrid"))


def test_the_built_in_model_hears_a_real_voice_say_a_typed_phrase(visit, server, microphone, speech):
    soundfile.write(microphone, read_audio(speech / "crema" / "1001_DFA_ANG_XX.opus", 48000), 48000)
    page = ready(visit(server, reduced_motion="no-preference"))
    page.get_by_label("Model").select_option("en")
    expect(page.locator("[data-row=lane]")).to_have_text(server.http.get("/v1/models/en").json()["styles"])
    page.get_by_role("textbox", name="Phrases").fill("don't forget a jacket\nthe airplane is almost full")
    button(page, "Listen").click()
    expect(page.locator("#now-text")).to_have_text("don't forget a jacket")
    expect(page.locator("#now-level")).to_have_text(re.compile(r"\d+%"))


def test_a_dropped_file_is_drawn_played_and_downloaded(visit, server, clip):
    page = ready(visit(server))
    page.get_by_label(re.compile("^for")).fill("0.2")
    dropped = (
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.wav')); return d }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(dropped, list(clip.read_bytes()))})
    expect(said(page)).to_have_text(["left go", "stop"])
    expect(page.locator("#log tr").last).to_contain_text("Stress alert raised")
    expect(button(page, "Play")).to_be_enabled()

    result = server.recognize(clip.read_bytes(), trace=True, alert={"seconds": 0.2}).json()
    inked, seconds = page.evaluate(PATH_IN_LANES), 8 / page.locator("canvas").bounding_box()["width"]
    for utterance in result["utterances"]:
        assert utterance["start"] < np.median(inked[utterance["stress"]["style"]]) * seconds < utterance["end"]

    slider = page.get_by_role("slider", name="Position")
    for heard in ("left go, neutral", "stop, angry"):
        slider.press("ArrowUp")
        expect(slider).to_have_attribute("aria-valuetext", re.compile(heard))
    slider.press("Space")
    expect(page.locator("#now-alert")).to_be_visible()  # only playing reaches it

    for name in ("csv", "vtt", "png"):
        assert download(page, FORMATS[name].title) == (f"a{FORMATS[name].suffix}", render(result, name, "a.wav"))
    check_accessible(page)
    button(page, "Dark theme").click()
    page.set_viewport_size({"width": 320, "height": 700})
    check_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_speakers_are_enrolled_named_as_text_and_deleted(visit, nobody, microphone, clip, kit):
    microphone.write_bytes(kit.wav("left right go stop", speaker="ben", repeats=5))
    page = ready(visit(nobody))
    open_file(page, clip)
    page.get_by_label("Enrol a voice").fill(MARKUP)
    with page.expect_file_chooser() as chooser:
        button(page, "From files").click()
    chooser.value.set_files([clip, clip])
    expect(page.locator("#speakers bdi")).to_have_text([MARKUP])
    expect(page.locator("#log td:nth-child(5)").first).to_have_text(MARKUP)

    page.get_by_label("Enrol a voice").fill("ben")
    page.keyboard.press("Enter")
    page.locator("#recorded").evaluate(
        "bar => new Promise((done) => setInterval(() => bar.value > 0.15 && done(), 50))"
    )
    button(page, "Finish now").click()
    expect(page.locator("#enrol-status")).to_have_text("Enrolled ben.")
    assert nobody.http.get("/v1/speakers/ben").json()["seconds"] > 2

    button(page, "Delete ben").press("Enter")
    page.keyboard.press("Enter")  # the safe answer has the focus
    expect(page.get_by_role("dialog")).to_be_hidden()
    button(page, f"Delete {MARKUP}").click()
    button(page, "Delete").click()
    expect(page.locator("#speakers bdi")).to_have_text(["ben"])


def test_it_asks_for_keys_and_works_without_stress(visit, strict, microphone, kit):
    def enter(key, reason):
        expect(page.get_by_role("dialog")).to_contain_text(reason)
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    microphone.write_bytes(kit.wav("go", repeats=10))
    page = visit(strict)
    enter("a-wrong-key", "needs a key")
    enter(kit.USER_KEY, "not one of this server's")
    ready(page).reload()
    button(ready(page), "Listen").click()
    expect(page.locator("#now-text")).to_have_text("go")
    button(page, "Stop").click()
    assert not page.get_by_text(re.compile("Stress|Style|Alert")).filter(visible=True).count()

    page.get_by_label("Enrol a voice").fill("ada")
    page.locator("#enrol-files").set_input_files({"name": "a.wav", "mimeType": "audio/wav", "buffer": b"no sound"})
    enter(kit.ADMIN_KEY, "cannot enrol")
    expect(page.locator("#enrol-status")).to_contain_text("not audio")


def test_errors_name_their_cause_and_keep_the_results(visit, server, clip):
    page = ready(visit(server, permissions=[]))
    open_file(page, clip)
    expect(said(page)).to_have_count(2)
    alert = page.get_by_role("alert")
    button(page, "Listen").click()
    expect(alert).to_contain_text("microphone is blocked")
    open_file(page, {"name": "<b>.wav", "mimeType": "audio/wav", "buffer": b"no sound"})
    expect(alert).to_contain_text("Cannot recognize <b>.wav. The file is not audio")
    page.context.set_offline(True)
    button(page, "Listen").click()
    expect(alert).to_contain_text("cannot be reached")
    expect(said(page)).to_have_text(["left go", "stop"])


def test_a_server_that_shuts_down_says_so_and_frees_the_microphone(visit, launch, microphone, kit):
    microphone.write_bytes(kit.wav("go", repeats=10))
    server = launch().ready()
    page = ready(visit(server))
    button(page, "Listen").click()
    expect(said(page).first).to_have_text("go")
    server.terminate()
    expect(page.get_by_role("alert")).to_contain_text("shutting down")
    assert page.evaluate("track.readyState") == "ended"
    expect(button(page, "Download")).to_be_enabled()


@pytest.mark.parametrize("call", ["recognize", "recognize_many"])
def test_the_api_page_makes_a_call_with_the_network_blocked(browser, server, kit, tmp_path, call):
    def only_this_server(route):
        if route.request.url.startswith(f"{server.url}/"):
            route.continue_()
        else:
            blocked.append(route.request.url)
            route.abort()

    blocked, clip = [], tmp_path / "clip.wav"
    clip.write_bytes(kit.wav("left"))
    with browser.new_context() as context:
        context.route("**/*", only_this_server)
        page = context.new_page()
        page.goto(f"{server.url}/docs")
        block = page.locator(f"#operations-recognition-{call}")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        block.locator("[data-property-name=options] input[type=text]").fill('{"phrases": ["left"], "stress": false}')
        block.locator("input[type=file]").set_input_files(clip)
        block.get_by_role("button", name="Execute").click()
        answer = block.locator(".live-responses-table")
        expect(answer).to_contain_text('"text": "left"')
        expect(answer).to_contain_text('"stress": null')
    assert not blocked


def test_a_files_warnings_show_until_another_is_opened(visit, server, clip, tmp_path):
    (tmp_path / "cut.wav").write_bytes(clip.read_bytes()[:-8000])
    page = ready(visit(server))
    open_file(page, tmp_path / "cut.wav")
    expect(page.locator("#warnings")).to_contain_text("The file is cut short")
    check_accessible(page)
    open_file(page, clip)
    expect(page.locator("#warnings")).to_be_empty()


def test_a_grammar_or_table_pasted_as_phrases_is_pointed_out(visit, server):
    page = ready(visit(server))
    for pasted in ("public <c> = left;", "left\tport\nright\tstarboard"):
        page.locator("#phrases").fill(pasted)
        expect(page.locator("#options-status")).to_contain_text("look like a grammar or a table")


def test_a_stored_set_wake_phrases_and_keywords_on_a_file(visit, server, orders, kit, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.frombuffer(kit.pcm("left") + kit.pcm("go right"), "<i2"), 8000)
    page = ready(visit(server))
    page.get_by_role("radio", name="Stored").check()
    expect(page.get_by_label("Option set")).to_have_value(orders)
    page.get_by_label("Wake words").fill("go")
    open_file(page, path)
    expect(page.locator("#log .said")).to_have_text(["right"])
    expect(page.locator("#log")).to_contain_text("intent: turn way = right")
    page.get_by_role("radio", name="Phrases").check()
    page.get_by_label("Wake words").fill("")
    page.get_by_label("Keywords").fill("right")
    button(page, "Apply").click()
    expect(page.locator("#log .keyword")).to_contain_text("Keyword: right")
    check_accessible(page)
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_push_to_talk_sends_sound_only_while_held_and_flushes_on_release(visit, server, microphone, kit):
    microphone.write_bytes(kit.wav("left stop go right " * 3, repeats=12))
    page = ready(visit(server))
    page.evaluate(NOTE_AUDIO_SIZES)
    page.get_by_label("Keywords").fill("stop")
    page.get_by_label("Push to talk").check()
    with page.expect_websocket() as opened:
        button(page, "Listen").click()
    talk = button(page, "Hold to talk (T)")
    expect(talk).to_be_visible()
    kit.wait_until(lambda: len(page.evaluate("sizes")) > 3)
    assert set(page.evaluate("sizes")) == {0}

    page.keyboard.down("t")
    expect(talk).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#log .keyword").first).to_contain_text("Keyword: stop")
    with opened.value.expect_event("framereceived", lambda payload: "flushed" in payload):
        page.keyboard.up("t")
    expect(page.locator("#log .said").first).to_contain_text("stop")

    talk.hover()
    with opened.value.expect_event("framesent", lambda payload: isinstance(payload, bytes) and len(payload) > 0):
        page.mouse.down()
    with opened.value.expect_event("framereceived", lambda payload: "flushed" in payload):
        page.mouse.up()
    check_accessible(page)
