"""The console in real Chromium, against real servers, with a file as its microphone."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from stentor.clients import SAMPLES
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
NOTE_TRAFFIC = """{
    const [send, address] = [WebSocket.prototype.send, URL.createObjectURL];
    [window.sent, window.blobs] = [[], {}];
    WebSocket.prototype.send = function (data) {
        sent.push(typeof data === "string" ? JSON.parse(data).type : "audio");
        send.call(this, data);
    };
    URL.createObjectURL = (blob) => {
        const url = address(blob);
        blobs[url] = blob;
        return url;
    };
}"""
# Once the player has stopped: where it last started and ended, and its first tenth of a second there.
LAST_PLAYED = """async () => {
    const audio = document.querySelector("audio");
    while (!audio.played.length || !audio.paused) await new Promise((go) => setTimeout(go, 30));
    const start = audio.played.start(audio.played.length - 1), at = 44 + 2 * Math.round(16000 * start);
    const samples = new Int16Array(await blobs[audio.src].slice(at, at + 3200).arrayBuffer());
    return [start, audio.currentTime, [...samples]];
}"""
WOULD_ASK_BEFORE_LEAVING = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
# The shares of the overview's width at which its top (alerts) or its bottom (keywords) is marked.
MARKED = """(top) => {
    const canvas = document.querySelector("#overview");
    const { data } = canvas.getContext("2d").getImageData(0, top ? 2 : canvas.height - 3, canvas.width, 1);
    return [...Array(canvas.width).keys()].filter((x) => data[4 * x + 3] > 250).map((x) => x / canvas.width);
}"""
NOTE_WRITING = """() => {
    const write = CanvasRenderingContext2D.prototype.fillText;
    window.written = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (x + this.measureText(text).width <= this.canvas.width + 1) written.add(text);
        write.call(this, text, x, y);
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
        page.add_init_script(NOTE_TRACKS + NOTE_TRAFFIC)
        page.goto(server.url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def clip(kit, tmp_path):
    path = tmp_path / "two orders.wav"
    soundfile.write(path, samples_of(kit.pcm("left go"), kit.pcm("stop", "angry")), 8000)
    return path


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def ready(page):
    expect(page.locator("#status")).to_have_text("Ready")
    return page


def said(page):
    return page.locator("#log .utterance .what bdi")


def listed(page):
    return page.locator("#recording-list bdi")


def notices(page):
    return page.locator("#notices")


def phrases(page):
    return page.get_by_role("textbox", name="Phrases", exact=True)


def more_options(page):
    page.get_by_text("More options").click()
    return page


def open_file(page, path, by="Open files"):
    with page.expect_file_chooser() as chooser:
        button(page, by).press("Enter")
    chooser.value.set_files(path)


def samples_of(*sounds):
    return np.frombuffer(b"".join(sounds), "<i2")


def encode(path, codec, samples, **options):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 8000, options, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].copy(), "s16", "mono")
        frame.sample_rate = 8000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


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


def test_listening_applies_only_what_is_asked_and_loses_nothing(visit, server, microphone, kit):
    microphone.write_bytes(kit.wav("left", repeats=90))
    page = ready(visit(server))
    phrases(page).fill("left\nstop")
    button(page, "Listen").press("Enter")
    expect(said(page).filter(has_text="left").first).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("left, neutral, stress")
    settings = page.evaluate("track.getSettings()")
    assert [settings[name] for name in ("autoGainControl", "noiseSuppression", "echoCancellation")] == [False] * 3
    assert page.evaluate(WOULD_ASK_BEFORE_LEAVING)

    page.get_by_role("radio", name="Grammar").check()
    expect(page.locator("#options-status")).to_have_text("Not applied yet.")
    open_file(page, {"name": "<b>.wav", "mimeType": "audio/wav", "buffer": b"no sound"})
    refusal = "Cannot recognize <b>.wav. The file is not audio in a supported format, or is damaged or truncated."
    expect(notices(page).get_by_role("alert")).to_have_text(refusal)

    slider = page.get_by_role("slider", name="Position")
    slider.press("Home")
    heard = said(page).count()
    expect(said(page).nth(heard)).to_be_visible()
    expect(page.locator("#clock")).to_have_text("0:00.0")  # it looks back, and goes on listening
    button(page, "Back to live").click()
    expect(slider).to_have_attribute("aria-valuetext", "live")
    assert "configure" not in page.evaluate("sent")

    grammar = page.get_by_role("textbox", name="Grammar")
    grammar.fill("grammar g;\npublic <a> = zebra;\n")
    button(page, "Apply").click()
    expect(page.locator("#options-status")).to_contain_text("not trained on 'zebra'")
    expect(page.locator("#lines div")).to_have_text(["1", "2", "3"])
    expect(page.locator("#lines mark")).to_have_text("2")
    grammar.fill("grammar g;\n\npublic <a> = (left;")
    button(page, "Apply").click()
    expect(page.locator("#options-status")).to_contain_text("Line 3:")
    expect(page.locator("#lines mark")).to_have_text("3")
    grammar.fill(source := "#JSGF V1.0; grammar g; public <a> = (left | go) {way};")
    grammar.press("Control+Enter")
    expect(page.locator("#log")).to_contain_text("intent: a way = left")

    button(page, "Stop").dblclick()
    expect(page.locator("#status")).to_have_text(re.compile("^Microphone"))
    assert page.evaluate("[track.readyState, sent.filter((type) => type === 'start').length]") == ["ended", 1]
    result = json.loads(download(page, "JSON")[1])
    texts = [each["text"] or "no match" for each in result["utterances"]]
    assert len(result["trace"]["path"]) == pytest.approx(result["duration"] / result["frame_step"], abs=1)
    assert texts == said(page).all_text_contents()
    assert download(page, "Praat TextGrid") == ("microphone.TextGrid", render(result, "textgrid"))
    said(page).nth(1).click()
    assert page.evaluate(LAST_PLAYED)[0] == pytest.approx(result["utterances"][1]["start"], abs=0.01)

    button(page, "Listen").click()
    expect(listed(page)).to_have_count(2)
    expect(said(page).first).to_be_visible()
    button(page, "Stop").click()
    listed(page).last.click()
    expect(said(page)).to_have_text(texts)
    kit.wait_until(lambda: not page.evaluate(WOULD_ASK_BEFORE_LEAVING))
    page.reload()
    expect(said(page)).to_have_text(texts)
    expect(listed(page)).to_have_count(2)
    expect(grammar).to_have_value(source)
    expect(page.locator("#phrases")).to_have_value("left\nstop")
    assert json.loads(download(page, "JSON")[1]) == result


def test_the_readout_follows_unmatched_speech_and_an_alert_cannot_be_missed(visit, server, microphone, kit):
    shouting = kit.pcm("stop go right " * 8, "angry")
    soundfile.write(microphone, samples_of(kit.pcm("left") * 3, bytes(8000), shouting), 8000)
    page = ready(visit(server))
    phrases(page).fill("left")
    page.get_by_label("Keywords").fill("right")
    button(page, "Listen").click()
    expect(said(page).filter(has_text="left").first).to_be_visible()
    # The shouting has had no final yet.
    hearing = re.compile(r"HEARING\s*right\s+… right …[\s\S]*angry[\s\S]*\b([5-9]\d|100)%")
    expect(page.locator("#readout")).to_have_text(hearing, use_inner_text=True)
    expect(page.locator("#log .keyword").first).to_contain_text("Keyword: right")
    expect(page.locator("#banner").get_by_role("alert")).to_have_text(re.compile(r"^Stress alert at \d+:\d\d:\d\d"))
    expect(page).to_have_title(re.compile(r"^▲ 1 alert, \d+ keywords? · Stentor$"))
    button(page, "Stop").click()
    expect(page.locator("#status")).to_have_text(re.compile("^Microphone"))
    expect(said(page).last).to_contain_text("… right …")
    button(page, "Show").click()
    expect(page.locator("#log [aria-current]")).to_contain_text("Stress alert")
    check_accessible(page)
    button(page, "Acknowledge").click()
    expect(page.locator("#banner")).to_be_hidden()
    expect(page).to_have_title("Stentor")
    expect(page.locator("#tally")).to_contain_text("1 alert")


def test_the_built_in_model_hears_typed_phrases_and_shows_them_whole(visit, server, microphone, speech):
    sentence = np.pad(read_audio(speech / "crema" / "1001_DFA_ANG_XX.opus", 48000), 24000)
    soundfile.write(microphone, np.tile(sentence, 6), 48000)  # a busy machine may miss the first
    page = ready(visit(server, reduced_motion="no-preference"))
    page.get_by_label("Model").select_option("en-light")
    expect(page.locator("[data-row=lane]")).to_have_text(server.http.get("/v1/models/en-light").json()["styles"])
    phrases(page).fill("don't forget a jacket\nclimb to 1,200\n日本")
    expect(page.locator("#phrases-hint")).to_contain_text("3 phrases")
    button(page, "Apply").click()
    expect(page.locator("#options-status")).to_contain_text("give it an entry in Pronunciations.")
    page.get_by_label("Pronunciations").fill("日本: N IY HH OW N")
    page.get_by_label("Keywords").fill("1,200 feet, mayday")
    with page.expect_websocket() as opened:
        button(page, "Listen").click()
    expect(page.locator("#now-text")).to_have_text("don't forget a jacket")
    expect(page.locator("#now-level")).to_have_text(re.compile(r"\d+%"))
    page.get_by_label("Keywords").fill("1,200 feet, help")
    with opened.value.expect_event("framesent", lambda payload: "configure" in str(payload)) as sent:
        button(page, "Apply").click()
    options = json.loads(sent.value)["options"]
    assert (options["phrases"][1], options["keywords"]) == ("climb to 1,200", ["1,200 feet", "help"])


def test_a_second_person_is_refused_voices_are_told_apart_and_speech_is_transcribed(visit, nobody, speech):
    page = ready(visit(nobody))
    expect(page.get_by_label("Tell voices apart")).to_be_disabled()
    page.get_by_label("Model").select_option("en-light")
    page.get_by_label("Enrol a voice").fill("ada")
    names = ["1010_TIE", "1010_IOM", "1032_IWW", "1010_TAI"]
    open_file(page, [speech / "crema" / f"{name}_NEU_XX.opus" for name in names], by="From files")
    expect(page.locator("#enrol-status")).to_contain_text("choose Enrol anyway")
    assert not nobody.http.get("/v1/speakers").json()["speakers"]
    button(page, "Enrol anyway").click()
    expect(page.locator("#enrol-status")).to_have_text("Enrolled ada.")
    nobody.http.delete("/v1/speakers/ada").raise_for_status()

    page.get_by_label("Tell voices apart").check()
    open_file(page, SAMPLES / "demo.opus")
    expect(page.locator("#log .utterance .who").first).to_have_text("voice 0")
    result = json.loads(download(page, "JSON")[1])
    voices = [f"voice {each['voice']}" for each in result["summary"]["voices"]]
    assert len(voices) > 1
    expect(page.locator("#summary-rows th")).to_have_text(["Everyone", *voices])

    open_file(page, SAMPLES / "enrol-john.opus")
    expect(page.locator("#status")).to_contain_text("enrol-john")
    expect(page.get_by_label("Transcribe")).to_be_disabled()
    page.get_by_label("Model").select_option("en")
    page.get_by_label("Transcribe").check()
    button(page, "Apply").click()
    expect(said(page).first).to_contain_text("morning train left the valley")
    for key, words in (("ArrowRight", "morning train"), ("End", "fishing boats")):
        page.get_by_role("slider", name="Position").press(key)
        expect(page.locator("#now-text")).to_contain_text(words)
    expect(page.locator("#now-text")).not_to_contain_text("morning train")  # a part at a time


def test_a_dropped_file_is_drawn_reviewed_and_downloaded(visit, server, clip, kit):
    page = more_options(ready(visit(server)))
    page.get_by_label(re.compile("^for")).fill("0.2")
    phrases(page).fill("left go\nstop")
    page.get_by_label("Keywords").fill("go")
    dropped = (
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.wav')); return d }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(dropped, list(clip.read_bytes()))})
    expect(said(page)).to_have_text(["left go", "stop"])
    expect(page.locator("#tally")).to_have_text("1 alert, 1 keyword")

    options = {"phrases": ["left go", "stop"], "keywords": ["go"], "alert": {"seconds": 0.2}}
    result = server.recognize(clip.read_bytes(), trace=True, **options).json()
    inked, seconds = page.evaluate(PATH_IN_LANES), 8 / page.locator("#canvas").bounding_box()["width"]
    for utterance in result["utterances"]:
        assert utterance["start"] < np.median(inked[utterance["stress"]["style"]]) * seconds < utterance["end"]
    marks = {"Keyword: go": result["utterances"][0]["keywords"][0], "Stress alert": result["alerts"][0]}
    for title, mark in marks.items():
        assert page.evaluate(MARKED, "alert" in title)[0] == pytest.approx(mark["start"] / result["duration"], abs=0.01)
        button(page, "Next alert or keyword").click()
        expect(page.locator("#log [aria-current]")).to_contain_text(title)
    summary = result["summary"]["stress"]
    expect(page.locator("#summary-rows .figure")).to_have_text(
        [f"{summary[name]:.0%}" for name in ("sustained", "peak")]
    )
    expect(page.locator("#moment-list button").first).to_contain_text("stop")

    slider = page.get_by_role("slider", name="Position")
    slider.press("Home")
    for heard in ("left go, neutral", "stop, angry"):
        slider.press("ArrowUp")
        expect(slider).to_have_attribute("aria-valuetext", re.compile(heard))
    slider.press("Space")
    expect(page.locator("#now-alert")).to_be_visible()
    assert page.evaluate(LAST_PLAYED)[1] == pytest.approx(result["duration"], abs=0.01)
    button(page, "Stress").click()
    expect(said(page)).to_have_text(["stop", "left go"])

    for name in ("csv", "png"):
        assert download(page, FORMATS[name].title) == (f"a{FORMATS[name].suffix}", render(result, name, "a.wav"))
    check_accessible(page)
    button(page, "Dark theme").click()
    page.set_viewport_size({"width": 320, "height": 700})
    check_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("#log-frame").evaluate("frame => frame.scrollWidth <= frame.clientWidth")

    open_file(page, {"name": "long.wav", "mimeType": "audio/wav", "buffer": kit.wav(long := "right left stop " * 3)})
    expect(page.locator("#status")).to_contain_text("long.wav")
    phrases(page).fill(long)
    page.get_by_label("Time in view").select_option("8 s")
    page.evaluate(NOTE_WRITING)
    button(page, "Apply").click()
    expect(said(page)).to_have_text([long])
    slider.press("ArrowUp")
    expect(page.locator("#now-text")).to_have_text(long)
    assert page.locator("#now-text").evaluate("text => text.scrollWidth <= text.clientWidth")
    assert long.strip() in " ".join(page.evaluate("[...written].filter((text) => /^(right|left|stop)/.test(text))"))


def test_whatever_is_recognized_plays_from_the_clicked_utterance(visit, server, kit, tmp_path):
    short, late = samples_of(kit.pcm("stop")), samples_of(kit.pcm("left go") * 4, bytes(16000 * 90), kit.pcm("stop"))
    files = [
        encode(tmp_path / "a.m4a", "alac", short),
        encode(tmp_path / "b.aiff", "pcm_s16be", short),
        encode(tmp_path / "c.wav", "adpcm_ms", short),
        encode(tmp_path / "d.mp3", "libmp3lame", late, flags="+qscale", global_quality="0"),
    ]
    page = ready(visit(server))
    for file in files:
        open_file(page, file)
        expect(page.locator("#status")).to_contain_text(file.name)
        page.locator("#log .said").last.click()
        start, end, samples = page.evaluate(LAST_PLAYED)
        utterance = server.recognize(file.read_bytes()).json()["utterances"][-1]
        assert (utterance["text"], utterance["start"]) == ("stop", pytest.approx(start, abs=0.01))
        assert utterance["end"] <= end
        assert samples == pytest.approx(32767 * read_audio(file, 16000)[round(start * 16000) :][:1600], abs=1)


def test_a_folder_is_ranked_and_a_call_is_split(visit, server, kit, tmp_path):
    (folder := tmp_path / "calls" / "monday").mkdir(parents=True)
    left, stop = samples_of(kit.pcm("left go right")), samples_of(kit.pcm("stop"))
    soundfile.write(folder / "a call.wav", np.column_stack([left, np.pad(stop, (len(left) - len(stop), 0))]), 8000)
    (folder / "b angry.wav").write_bytes(kit.wav("stop go " * 3, "angry"))
    (folder / "c cut.wav").write_bytes(kit.wav("go", repeats=3)[:-8000])
    (folder / "d.sln").write_bytes(kit.pcm("right"))
    for name in ("broken.wav", "notes.txt", ".hidden"):
        (folder / name).write_text("no sound")
    page = ready(visit(server))
    drag = {"x": 100, "y": 200, "data": {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, **drag})
    expect(page.locator("#status")).to_contain_text("calls/monday/b angry.wav")
    expect(listed(page)).to_have_count(5)
    expect(listed(page).first).to_contain_text("b angry.wav")
    expect(page.locator("#recording-list li").last).to_contain_text("broken.wavThe file is not audio")
    levels = [int(text[:-1]) for text in page.locator("#recording-list .figure").all_text_contents()]
    assert (len(levels), levels) == (4, sorted(levels, reverse=True))

    page.get_by_label("Order of the recordings").select_option("Name")
    listed(page).filter(has_text="c cut").click()
    expect(page.locator("#warnings")).to_contain_text("The file is cut short")
    listed(page).first.click()
    expect(page.locator("#warnings")).to_be_empty()
    expect(said(page)).to_have_text(["left go right", "stop"])
    expect(page.locator("#log .who")).to_have_text(["track 0", "track 1"])
    row = page.locator("[data-row=words]").last.bounding_box()
    start = json.loads(download(page, "JSON")[1])["utterances"][1]["start"]
    page.locator("#canvas").click(position={"x": 500, "y": 1.5 * row["height"]})
    assert page.evaluate(LAST_PLAYED)[0] == pytest.approx(start, abs=0.01)
    more_options(page).get_by_label("Stereo files").select_option("Always mix")
    button(page, "Apply to all files").click()
    expect(page.locator("#options-status")).to_have_text("Applied to 4 files.")
    expect(page.locator("[data-row=words]")).to_have_count(1)

    open_file(page, folder.parent, by="Open a folder")
    expect(page.locator("#status")).to_contain_text("b angry.wav")
    expect(listed(page)).to_have_count(5)  # the same files are not listed twice
    button(page, "Remove all").click()
    button(page, "Remove").click()
    expect(listed(page)).to_have_count(0)
    ready(page).reload()
    expect(listed(ready(page))).to_have_count(0)


def test_a_file_on_its_way_takes_new_options_or_is_cancelled(visit, nobody, clip, kit):
    def release():
        page.unroute("**/v1/recognize*")  # and those that it holds go on

    def open_held(name, audio):
        page.route("**/v1/recognize*", lambda _: None)
        open_file(page, {"name": name, "mimeType": "audio/wav", "buffer": audio})
        expect(page.locator("#progress")).to_contain_text(name)

    nobody.enrol("ada").raise_for_status()
    page = ready(visit(nobody))
    open_held("first.wav", clip.read_bytes())
    assert page.evaluate(WOULD_ASK_BEFORE_LEAVING)
    phrases(page).fill("stop")
    with page.expect_request("**/v1/recognize*"):
        button(page, "Apply").click()
    release()
    expect(page.locator("#options-status")).to_have_text("Applied to first.wav.")
    expect(said(page)).to_have_text(["no match", "stop"])

    open_held("second.wav", kit.wav("stop"))
    phrases(page).fill("half typ")
    button(page, "Delete ada").click()
    with page.expect_request("**/v1/recognize*"):
        button(page, "Delete").click()
    release()
    expect(page.locator("#status")).to_contain_text("second.wav")
    expect(said(page)).to_have_text(["stop"])
    expect(page.locator("#log .who")).to_have_text([""])

    phrases(page).fill("")
    expect(page.locator("#progress-share")).to_have_text(re.compile(r"\d+%"))  # as the server last told it
    open_held("third.wav", kit.wav("go"))
    button(page, "Cancel").click()
    expect(page.locator("#progress")).to_be_hidden()
    expect(listed(page)).to_have_text(["second.wav", "first.wav"])
    expect(said(page)).to_have_text(["stop"])


def test_speakers_are_enrolled_named_as_text_and_deleted(visit, nobody, microphone, clip, kit):
    microphone.write_bytes(kit.wav("left right go stop", speaker="ben", repeats=5))
    page = ready(visit(nobody))
    open_file(page, clip)
    page.get_by_label("Enrol a voice").fill(MARKUP)
    open_file(page, [clip, clip], by="From files")
    expect(page.locator("#speakers bdi")).to_have_text([MARKUP])
    expect(page.locator("#log .who").first).to_have_text(MARKUP)

    page.get_by_label("Enrol a voice").fill(MARKUP)
    page.keyboard.press("Enter")
    page.locator("#recorded").evaluate(
        "bar => new Promise((done) => setInterval(() => bar.value > 0.15 && done(), 50))"
    )
    button(page, "Finish now").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Add to {MARKUP}?")
    page.keyboard.press("Enter")  # the safe answer has the focus
    page.get_by_label("Enrol a voice").fill("ben")
    page.route("**/v1/speakers/ben", lambda route: route.abort(), times=1)
    button(page, "Try again").click()
    expect(page.locator("#enrol-status")).to_contain_text("cannot be reached")
    assert page.evaluate(WOULD_ASK_BEFORE_LEAVING)
    button(page, "Try again").click()
    expect(page.locator("#enrol-status")).to_have_text("Enrolled ben.")
    stored = {each["name"]: each for each in nobody.http.get("/v1/speakers").json()["speakers"]}
    assert (stored[MARKUP]["clips"], stored["ben"]["seconds"] > 2) == (2, True)

    button(page, f"Delete {MARKUP}").click()
    button(page, "Delete").click()
    expect(page.locator("#speakers bdi")).to_have_text(["ben"])


def test_a_late_key_fills_the_page_and_it_works_without_stress(visit, strict, microphone, clip, kit):
    def enter(key, reason):
        expect(page.get_by_role("dialog")).to_contain_text(reason)
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    def without_plots(route):
        listing = strict.http.get("/v1/formats").json()
        next(each for each in listing["formats"] if each["name"] == "png")["unavailable"] = "it needs an extra"
        route.fulfill(json=listing)

    microphone.write_bytes(kit.wav("go", repeats=10))
    page = visit(strict)
    page.route("**/v1/formats", without_plots)
    enter("a-wrong-key", "needs a key")
    expect(page.get_by_role("dialog")).to_contain_text("not one of this server's")
    button(page, "Cancel").click()
    expect(notices(page)).to_contain_text("needs a key")
    open_file(page, clip)
    enter(kit.USER_KEY, "needs a key")
    expect(said(page)).to_have_text(["left go", "stop"])
    expect(page.get_by_label("Model")).to_have_value("words")
    expect(page.locator("#speakers")).to_contain_text("Nobody")
    titles = [about.title for name, about in FORMATS.items() if name != "png"]
    expect(page.locator("#format option")).to_have_text(["JSON", *titles])
    expect(notices(page)).to_be_empty()

    page.reload()
    button(page, "Listen").click()
    expect(page.locator("#now-text")).to_have_text("go")
    button(page, "Stop").click()
    assert not page.get_by_text(re.compile("Stress|Style|Alert")).filter(visible=True).count()
    page.get_by_label("Enrol a voice").fill("ada")
    page.locator("#enrol-files").set_input_files({"name": "a.wav", "mimeType": "audio/wav", "buffer": b"no sound"})
    enter(kit.ADMIN_KEY, "use an admin key")
    expect(page.locator("#enrol-status")).to_contain_text("not audio")


def test_complaints_are_in_plain_words_and_go_when_they_stop_being_true(visit, server, microphone, kit):
    soundfile.write(microphone, samples_of(bytes(16000 * 5), kit.pcm("go") * 9), 8000)
    page = ready(visit(server, permissions=[]))
    button(page, "Listen").click()
    expect(notices(page)).to_contain_text("microphone is blocked")
    page.context.grant_permissions(["microphone"])
    expect(notices(page)).to_be_empty()

    for pasted in ("public <c> = left;", "left\tport\nright\tstarboard"):
        phrases(page).fill(pasted)
        expect(page.locator("#options-status")).to_contain_text("look like a grammar or a table")
    phrases(page).fill("go\n" + "left " * 200)
    button(page, "Listen").click()
    expect(notices(page)).to_contain_text("Cannot listen. Phrases, item 2, should have at most 500 characters.")
    phrases(page).fill("")
    expect(notices(page)).to_be_empty()
    expect(phrases(page)).to_have_attribute("placeholder", re.compile("left"))
    page.get_by_label("Keywords").fill("go")
    expect(phrases(page)).to_have_attribute("placeholder", "")
    expect(page.locator("#phrases-hint")).to_contain_text("only the keywords are spotted")

    page.context.set_offline(True)
    button(page, "Listen").click()
    expect(notices(page)).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(notices(ready(page))).to_be_empty()
    button(page, "Listen").click()
    expect(notices(page)).to_contain_text("No sound yet")
    expect(notices(page)).to_be_empty()


def test_a_server_that_freezes_or_shuts_down_is_reported_and_the_results_stay(visit, launch, microphone, kit):
    microphone.write_bytes(kit.wav("go", repeats=30))
    server = launch().ready()
    page = ready(visit(server))
    button(page, "Listen").click()
    expect(said(page).first).to_have_text("go")
    server.process.send_signal(signal.SIGSTOP)
    expect(notices(page)).to_contain_text("The server is not answering")
    expect(page.locator("#status")).to_have_text("Waiting for the server…")
    button(page, "Stop").click()
    expect(page.locator("#status")).to_contain_text("Finishing…")
    assert page.evaluate("track.readyState") == "ended"
    heard = said(page).count()
    server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#status")).to_have_text(re.compile("^Microphone"))
    expect(notices(page)).to_be_empty()
    assert said(page).count() > heard  # what was said meanwhile

    button(page, "Listen").click()
    expect(listed(page)).to_have_count(2)
    expect(said(page).first).to_have_text("go")
    server.terminate()
    expect(notices(page)).to_contain_text("shutting down")
    assert page.evaluate("track.readyState") == "ended"
    expect(said(page).first).to_have_text("go")
    expect(button(page, "Download")).to_be_enabled()


def test_a_stored_set_and_wake_phrases_on_a_file_then_push_to_talk(visit, server, orders, microphone, kit, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", samples_of(kit.pcm("left"), kit.pcm("go right")), 8000)
    microphone.write_bytes(kit.wav("left stop go right " * 3, repeats=12))
    page = more_options(ready(visit(server)))
    page.get_by_role("radio", name="Stored").check()
    expect(page.get_by_label("Option set")).to_have_value(orders)
    page.get_by_label("Wake phrases").fill("go")
    open_file(page, path)
    expect(page.locator("#log .said")).to_have_text(["right"])
    expect(page.locator("#log")).to_contain_text("intent: turn way = right")

    page.get_by_role("radio", name="Phrases").check()
    page.get_by_label("Wake phrases").fill("")
    page.get_by_label("Keywords").fill("stop")
    page.get_by_label("Push to talk").check()
    with page.expect_websocket() as opened:
        button(page, "Listen").click()
    talk = button(page, "Hold to talk (T)")
    expect(talk).to_be_visible()
    kit.wait_until(lambda: "ping" in page.evaluate("sent"))
    assert "audio" not in page.evaluate("sent")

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
