"""Generated requests and messages: never a 500, an `internal` error or a hang."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stentor.engine import Options

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "20"))

words = st.sampled_from(["go", "left", "stop go", "words", "hmm1", "split", "mulaw", "pcm_f32le", "", "\0", "\ud800"])
pieces = st.sampled_from([*'()[]|*+;=<>{}/"\\\n', "go", "left", "<a>", "<b>", "<b> =", "<NULL>", "<VOID>", "/2/", "//"])
grammars = st.lists(pieces, max_size=12).map(lambda body: f"#JSGF V1.0; grammar g; public <a> = {' '.join(body)};")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20) | words | grammars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(words | st.sampled_from(["seconds"]), inner, max_size=2)
    ),
    max_leaves=4,
)
options = st.dictionaries(st.sampled_from(list(Options.model_fields)), values, max_size=2) | st.fixed_dictionaries(
    {"grammar": grammars}
)
starts = st.fixed_dictionaries(
    {"type": st.just("start")},
    optional={"sample_rate": st.integers(3000, 200_000), "encoding": st.sampled_from(["pcm_f32le", "alaw"])},
)
controls = st.fixed_dictionaries(
    {"type": st.sampled_from(["configure", "configure", "start"]), "options": options}
) | st.dictionaries(st.sampled_from(["type", "sample_rate", "encoding", "key", "options"]), values)
messages = controls.map(json.dumps) | st.binary(max_size=4000) | st.text() | st.just("[" * 100_000)


@settings(max_examples=5 * EXAMPLES)
@given(
    start=st.lists(starts.map(json.dumps), min_size=1, max_size=1) | st.just([]), rest=st.lists(messages, max_size=8)
)
def test_any_messages_end_in_done_or_a_named_error(server, kit, start, rest):
    with server.connect() as websocket:
        with suppress(kit.ConnectionClosed):
            for message in [*start, *rest, '{"type": "end"}']:
                websocket.send(message)
        events = kit.rest_of(websocket)
    assert events[-1]["type"] == "done" or events[-1]["fatal"]
    assert all(event["code"] != "internal" and event["message"] for event in events if event["type"] == "error")


@settings(max_examples=5 * EXAMPLES)
@given(options=options, damage=st.dictionaries(st.integers(0, 60), st.integers(0, 255), max_size=2))
def test_any_options_and_any_header_give_a_result_or_a_4xx(server, kit, options, damage):
    audio = bytearray(kit.wav("go"))
    for position, value in damage.items():
        audio[position] = value
    for reply in (server.recognize(bytes(audio)), server.recognize(kit.wav("go"), **options)):
        assert reply.status_code == 200 or (400 <= reply.status_code < 500 and reply.json()["message"])


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(nobody, tmp_path):
    pytest.importorskip("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{nobody.url}/openapi.json", f"--checks={checks}"]
    command += ["--phases=coverage,fuzzing", f"--max-examples={EXAMPLES}", "--seed=1", "--request-timeout=60"]
    command += ["--suppress-health-check=too_slow"]  # which a busy machine fails
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"})
    assert run.returncode == 0, run.stdout + run.stderr
    assert "passed" in run.stdout
