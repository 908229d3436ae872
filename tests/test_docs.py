"""Every fenced example of the manual is run or checked, page by page, and every relative link must resolve."""

import csv
import importlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
import tomllib
from configparser import ConfigParser
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import httpx
import numpy as np
import pytest
import soundfile
import typer
from markdown_it import MarkdownIt
from pydantic import TypeAdapter, ValidationError
from websockets.sync.client import connect

from stentor.clients import SAMPLES, cli
from stentor.engine import Options, Recognizer, warm_up
from stentor.engine.audio.files import read_audio
from stentor.engine.events import Result
from stentor.models import load, read_manifest
from stentor.models.data.manifest import write_manifest
from stentor.models.data.synthetic import synthetic_rows
from stentor.models.io.pretrained import FOLDER_VARIABLE
from stentor.models.recipe.command import step_app
from stentor.service.batch import Outcomes
from stentor.service.live.messages import option_fields
from stentor.service.settings import Settings
from stentor.service.storage.jobs import Job
from stentor.service.storage.speakers import SpeakerInfo

CHECKOUT = Path(__file__).parents[1]
MANUAL = sorted(page.relative_to(CHECKOUT).as_posix() for page in CHECKOUT.glob("docs/**/*.md"))
PAGES = ["README.md", "clients/samples/README.md", *MANUAL]
MARKDOWN = MarkdownIt().enable("table")
RATE = 16000
SOURCE_SUFFIXES = {".py", ".js", ".html", ".yaml", ".conf"}

# Commands that are not run, with the reason. Their own parsers must still accept them.
ONLY_PARSED = {
    r"stentor (mic|record)\b": "needs a microphone",
    r"stentor serve\b": "runs until stopped; the examples call a server of this file's own",
    r"stentor demo\b": "keeps to the pace of the speech; test_demo.py and test_install.py run it",
    r"stentor bench\b": "takes minutes",
    r"stentor reproduce\b": "trains for minutes",
    r"stentor .*\b(crema(?!-styles)|susas)": "needs a corpus",
    r"stentor .*--dask|dask ": "needs a cluster; test_recognize.py starts one",
    r"python -m stentor\.models\.recipe\b": "needs corpora, or trains for minutes",
    r"git show\b": "needs the history",
    r"pip install": "would change this environment",
    r"pytest\b": "is what runs this file",
    r"docker ": "needs a Docker engine; only its files and variables are checked",
}
UNCHECKED = []  # a page's recipe steps that cannot be imported; its other examples are still checked


def tokens_of(page):
    return MARKDOWN.parse((CHECKOUT / page).read_text(encoding="utf-8"))


def examples_of(page):
    return [token for token in tokens_of(page) if token.type in ("fence", "code_block")]


@pytest.fixture(scope="module")
def english():
    model = load("en")
    warm_up(model)  # before the server starts, so that the kernels are compiled once
    return model


@pytest.fixture(scope="module")
def server(english, tmp_path_factory):
    """The address of a `stentor serve` with default settings."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    data = tmp_path_factory.mktemp("server")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STENTOR_")}
    command = [sys.executable, "-m", "stentor.clients", "serve", "--port", str(port), "--data", data]
    with subprocess.Popen(command, env=environment) as process:
        try:
            for _ in range(3000):
                assert process.poll() is None
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, timeout=60).raise_for_status()
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples name, all of synthetic speech. `call.wav` says "turn left"."""
    folder = tmp_path_factory.mktemp("files")
    sources = {
        "commands/ljspeech-turn-left.opus": ["call.wav", "clip.wav", "recordings/turn_left/1.wav"],
        "commands/john-turn-right.opus": ["recordings/turn_right/1.wav"],
        "enrol-ljspeech.opus": ["ada.wav", "ada-1.wav", "ada-2.wav", "calm-1.wav", "calm-2.wav"],
        "enrol-john.opus": ["ben.wav"],
    }
    for source, names in sources.items():
        samples = np.pad(read_audio(SAMPLES / source, RATE), RATE // 4)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / name, samples, RATE)
    rows = []
    for number, row in enumerate(synthetic_rows(words=("left", "right"), styles=("neutral", "angry"))):
        soundfile.write(folder / f"take-{number}.wav", row.audio.samples, row.audio.rate)
        rows.append({"audio": f"take-{number}.wav", "text": row.text, "style": row.style, "speaker": row.speaker})
    (folder / "commands.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with (folder / "commands.csv").open("w", newline="") as table:
        csv.writer(table).writerows([rows[0], *(row.values() for row in rows)])
    shutil.copy(folder / "commands.csv", folder / "crew.csv")
    voices = {"ljspeech": "neutral", "john": "happy"}  # any two sounds will do as styles
    spoken = read_manifest(shutil.copytree(SAMPLES, folder / "samples") / "commands.jsonl")
    styled = [replace(row, style=voices[row.speaker]) for row in spoken]
    write_manifest(styled, folder / "crema-styles.jsonl")
    return folder


@pytest.fixture
def reader(english, server, files, tmp_path, monkeypatch):
    """Someone who follows one page from the top, in a new folder, with the variables of its earlier examples."""
    for name in [name for name in os.environ if name.startswith("STENTOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STENTOR_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))
    return SimpleNamespace(model=english, server=server, variables={})


def at_our_server(text, reader):
    text = re.sub(r'\b(Async)?Client\((?!")', r'\1Client("http://127.0.0.1:8000", ', text)
    return re.sub(r"(127\.0\.0\.1|localhost):8000", reader.server, text)


def run_python(text, reader):
    exec(at_our_server(text, reader), reader.variables)


def run_shell(text, reader):
    for line in text.replace("\\\n", " ").replace("|\n", "|").splitlines():
        if line.startswith("curl "):
            run_curl(at_our_server(line, reader))
        elif not line.startswith("recipe()") and (words := shlex.split(line, comments=True)):
            run_command(list(takewhile(lambda word: word not in (">", "&"), words)))


def run_curl(line):
    strict = 'set -o pipefail; curl() { command curl -q --fail-with-body --no-progress-meter "$@"; }; '
    done = subprocess.run(["bash", "-c", strict + line], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)


def run_command(words):
    for name in re.findall(r"STENTOR_(\w+)=", " ".join(words)):
        assert name.lower() in Settings.model_fields
    while re.match(r"\w+=|(uv|run|time)$", words[0]):
        words = words[1:]
    if words[0] == "recipe":  # the shell function that docs/research/recipe.md defines
        words = ["python", "-m", "stentor.models.recipe", *words[1:]]
    if any(re.match(pattern, " ".join(words)) for pattern in ONLY_PARSED):
        parse(words)
    else:
        assert words[0] == "stentor", "run this command, or list it in ONLY_PARSED"
        assert cli.run(words[1:]) == 0


def parse(words):
    match words:
        case ["stentor", name, *arguments]:
            typer.main.get_command(cli.app).commands[name].make_context(name, arguments)
        case ["python", "-m", "stentor.models.recipe", step, *arguments]:
            parse_step(step, arguments)
        case ["dask", name, *arguments]:
            importlib.import_module(f"distributed.cli.dask_{name}").main.make_context(name, arguments)
        case ["pip", "install", *_, requirement]:
            extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", requirement)) <= set(extras)
        case ["docker", "build", *_, context]:
            assert (CHECKOUT / context / "Dockerfile").exists()
        case ["pytest", *arguments]:
            assert all((CHECKOUT / path).exists() for path in arguments if path.startswith("tests"))


def parse_step(step, arguments):
    try:
        typer.main.get_command(step_app(step)).make_context(step, arguments)
    except ModuleNotFoundError as error:
        if error.name.startswith("stentor"):
            raise
        UNCHECKED.append(f"{step} needs {error.name}")


def check_json(text, reader):
    value = json.loads(text)
    if "audio" in value:
        check_manifest(text, reader)
    elif "result" in value:
        check_vosk_result(value, reader)
    elif value.keys() <= Options.model_fields.keys():
        Recognizer(reader.model, **value)
    else:
        assert any(fits(value, answer) for answer in (Result, Outcomes, Job, SpeakerInfo)), "it is no answer of the API"


def fits(value, answer):
    with suppress(ValidationError):
        return TypeAdapter(answer).validate_python(value, strict=True) == value  # an unknown field would be dropped


def check_vosk_result(shown, reader):
    with connect(f"ws://{reader.server}/?phrases=turn%20left") as vosk:
        vosk.send((read_audio("call.wav", 8000) * 32767).astype("<i2").tobytes())
        vosk.send('{"eof": 1}')
        real = next(reply for reply in map(json.loads, vosk) if reply.get("text"))
    assert shown.keys() == real.keys()
    assert shown["result"][0].keys() == real["result"][0].keys()


def check_manifest(text, reader):
    Path("example").write_text(text, encoding="utf-8")
    assert all(row.text and row.style for row in read_manifest("example"))


def check_grammar(text, reader):
    Recognizer(reader.model, grammar=text)


def check_twiml(text, reader):
    stream = ElementTree.fromstring(text).find("Start/Stream")
    assert urlsplit(stream.get("url")).path == "/v1/twilio"
    assert Options.parse(option_fields({item.get("name"): item.get("value") for item in stream})) != Options()


def check_asterisk(text, reader):
    settings = ConfigParser(interpolation=None)
    settings.read_string(text)
    assert Options.parse(option_fields(dict(parse_qsl(urlsplit(settings["general"]["url"]).query)))) != Options()


def check_transcript(text, reader):
    """Output and diagrams are prose, but a command after a prompt is a command."""
    run_shell("\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE)), reader)


CHECKS = {
    "python": run_python,
    "sh": run_shell,
    "json": check_json,
    "csv": check_manifest,
    "jsgf": check_grammar,
    "xml": check_twiml,
    "ini": check_asterisk,
    "text": check_transcript,
}


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)])
def test_the_examples_work(page, reader, capsys):
    UNCHECKED.clear()
    for example in examples_of(page):
        place = f"{page}, line {example.map[0] + 1}"
        assert example.info in CHECKS, f"{place}: mark the block as one of {', '.join(CHECKS)}"
        try:
            CHECKS[example.info](example.content, reader)
        except Exception as error:
            error.add_note(place)
            raise
        printed = capsys.readouterr().out
        if example.info in ("python", "sh") and re.search(r"(?s)(?=.*call\.wav)(?=.*turn left)", example.content):
            assert "turn left" in printed or not printed, f"{place}: it did not hear the call"
    if UNCHECKED:
        pytest.skip(f"without the `recipe` extra: {', '.join(UNCHECKED)}")


def anchors_of(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_relative_links_resolve(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    broken = []
    for address in filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline)):
        link = urlsplit(address)
        target = (CHECKOUT / page).parent / link.path if link.path else CHECKOUT / page
        if not link.scheme and (not target.exists() or (link.fragment and link.fragment not in anchors_of(target))):
            broken.append(address)
    assert not broken


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    assert not [page for page in MANUAL if f"]({page})" not in readme]


def test_the_source_names_only_pages_that_exist():
    folders = ("engine", "models", "service", "clients", "deploy")
    sources = [path for folder in folders for path in (CHECKOUT / folder).rglob("*") if path.suffix in SOURCE_SUFFIXES]
    text = "".join(path.read_text(encoding="utf-8") for path in (*sources, CHECKOUT / "NOTICE"))
    assert set(re.findall(r"\bdocs/[\w/-]+\.md", text)) <= set(MANUAL)


def test_the_reference_tables_are_whole():
    api, operations = ((CHECKOUT / f"docs/{name}.md").read_text(encoding="utf-8") for name in ("api", "operations"))
    assert not [name for name in Options.model_fields if f"| `{name}` |" not in api]
    assert set(re.findall(r"STENTOR_(\w+)", operations)) == {
        *map(str.upper, Settings.model_fields),
        FOLDER_VARIABLE.removeprefix("STENTOR_"),
    }


def flags_of(command):
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_the_flags_in_the_prose_exist():
    scripts = "".join(script.read_text(encoding="utf-8") for script in CHECKOUT.glob("models/recipe/**/*.py"))
    real = {"--help", *flags_of(typer.main.get_command(cli.app))}
    for page in PAGES:
        code = [child.content for token in tokens_of(page) for child in token.children or () if child.markup == "`"]
        unknown = set(re.findall(r"--[\w-]+", " ".join(code))) - real
        if "stentor.models.recipe" in (CHECKOUT / page).read_text(encoding="utf-8"):  # its settings become flags
            unknown = {flag for flag in unknown if flag[2:].replace("-", "_") not in scripts.replace("-", "_")}
        assert not unknown, page
