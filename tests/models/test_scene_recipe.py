"""The bundled model in the recipe's scenes, on synthetic speech and on validation speakers."""

import json

import numpy as np
import pytest

from stentor.clients import SAMPLES
from stentor.engine import Audio, Options, Recognizer
from stentor.engine.audio.files import read_audio
from stentor.engine.neural.confidence import Fit, confidence_features
from stentor.models import load
from stentor.models.data.corpora import is_held_out
from stentor.models.recipe.confidence.outcomes import outcomes
from stentor.models.recipe.confidence.trials import CHAINED, COMMANDS, Trial
from stentor.models.recipe.data.examples import Example
from stentor.models.recipe.data.pack import RATE, Clip, Word
from stentor.models.recipe.scenes.mixing import in_turn, levelled, over
from stentor.models.recipe.scenes.report import Scenes

PHRASES = ["turn left", "turn right", "lights on", "stop"]


@pytest.fixture(scope="module", params=["en", "en-light"])
def model(request):
    return load(request.param)


def sample(name):
    samples = read_audio(SAMPLES / "commands" / f"{name}.opus", RATE)
    example = levelled(Example(samples, []))
    words = name.split("-")[1:]
    edges = np.linspace(0, len(example.samples), len(words) + 1).astype(int).tolist()
    return example._replace(words=[Word(word, "", *edges[n : n + 2]) for n, word in enumerate(words)])


def streamed(model, samples, defers, cuts, **options):
    stream, events = Recognizer(model, trace=False, **options).stream(RATE), []
    stream.defers = defers
    for piece in np.split(samples, np.sort(np.random.default_rng(0).integers(len(samples), size=cuts))):
        events += stream.feed(piece)
    return events + stream.flush() + stream.resume()


@pytest.fixture(scope="module")
def scenes(speech):
    clips, audio, start = [], [], 0
    for corpus, name, count in (("commands", "speech_commands", 150), ("crema", "librispeech", 40)):
        rows = [json.loads(line) for line in (speech / f"{corpus}.jsonl").read_text().splitlines()]
        rows = [row for row in rows if row["split"] == "train" and is_held_out(row["speaker"])]
        for row in [row for row in rows if row.get("style") == "neutral" or row["text"] in COMMANDS][:count]:
            audio.append((read_audio(speech / row["audio"], RATE) * 32767).astype(np.int16))
            words = [Word(text, "?", 0, 0) for text in row["text"].split()]
            clips.append(Clip(name, row["speaker"], "", words, start, len(audio[-1])))
            start += len(audio[-1])
    return Scenes(load("en-light"), clips, np.concatenate(audio), 40)


@pytest.mark.parametrize("scene", ["chained", "over-talk"])
def test_real_commands_are_heard_in_one_breath_and_over_talk(scenes, scene):
    figures = dict(scenes.by_name()[scene]())
    assert max(value for name, value in figures.items() if "command" in name) <= 25, figures
    assert all(value < 0.8 for name, value in figures.items() if "seconds" in name)


def test_results_are_the_same_however_late_the_second_passes_run(model):
    talk = levelled(Example(read_audio(SAMPLES / "enrol-ljspeech.opus", RATE), [])).samples
    wake, left, stop = (sample(f"john-{name}") for name in ("return-home", "turn-left", "stop"))
    scene = over(in_turn(3, left, 3, wake, 0.1, left, 0.1, stop, 3, wake, 1, stop), talk, 30).samples
    options = {"phrases": PHRASES, "wake": ["return home"], "keywords": ["left"]}
    prompt, late = (streamed(model, scene, *how, **options) for how in ((False, 0), (True, 90)))
    assert [(e["type"], e.get("text"), e.get("start"), e.get("end")) for e in prompt] == [
        (e["type"], e.get("text"), e.get("start"), e.get("end")) for e in late
    ]
    finals = [event for event in prompt if event["type"] == "final"]
    assert [final["text"] for final in finals if final["text"]] == ["turn left", "stop", "stop"]
    listed = [word | {"type": "keyword"} for final in finals for word in final["keywords"]]
    assert listed == [event for event in prompt if event["type"] == "keyword"]
    assert [round(word["start"]) for word in listed[-2:]] == [3, 8]  # the faint talker may say it too


def test_words_inside_speech_are_not_late(model):
    first, second = sample("john-turn-left"), sample("john-go-forward")
    joint, samples = 0.5 + len(first.samples) / RATE, in_turn(0.5, first, second, 1).samples
    result = Recognizer(model, phrases=["turn left go forward"]).recognize(Audio(samples, RATE))
    assert result["utterances"][0]["words"][2]["start"] == pytest.approx(joint, abs=0.06)


def test_calibration_collects_what_the_engine_scores(model):
    example = in_turn(0.5, sample("john-turn-left"), 0.1, sample("john-stop"), 1)
    for kind, options in ((CHAINED, {"phrases": PHRASES}), ("keywords", {"keywords": {"left": 0, "stop": 0}})):
        (outcome,) = outcomes(model, [Trial(kind, "john", example, Options(**options))])
        found = [c for u in outcome.utterances for c in (u.first if u.second is None else u.second)]
        heard = Recognizer(model, **options).recognize(Audio(example.samples, RATE))["utterances"]
        assert " ".join(c.text for c in found) == " ".join(u["text"] for u in heard)
        assert [c.right[0] for c in found] == [True, True]
        if kind == "keywords":
            networks = {False: model.confidence.network, True: model.confidence.second_network}
            sure = [networks[model.second_pass is not None](c.features)[0] for c in found]
            assert sure == pytest.approx([word["confidence"] for word in heard[0]["keywords"]], abs=1e-3)


@pytest.mark.parametrize("phrase", ["left go forward", "turn left forward", "turn left go"])
def test_a_word_that_the_phrase_leaves_out_shows_in_its_features(phrase):
    def skipped(text):
        recognizer = Recognizer(load("en-light"), phrases=[text], fillers=[])
        (decoding,) = (found for found in recognizer.decodings(Audio(samples, RATE)) if found.match)
        return np.expm1(confidence_features(decoding.match)[0, Fit._fields.index("worst_skipped")])

    samples = in_turn(0.5, sample("john-turn-left"), sample("john-go-forward"), 1).samples
    assert skipped("turn left go forward") < 4 < 6 < skipped(phrase)
