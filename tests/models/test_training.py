import json
import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from stentor.engine import Audio
from stentor.engine.decoder.topology import LEAVE, STAY
from stentor.engine.errors import ManifestError, OptionsError
from stentor.engine.hmm.gaussians import Mixtures
from stentor.models import METHODS, Row, evaluate, load, read_manifest, save, train
from stentor.models.data.synthetic import STYLES, say, synthetic_rows
from stentor.models.data.tokens import Token
from stentor.models.training import phases
from stentor.models.training.chains import Chain, Counts

ROWS = synthetic_rows(["left", "go"], speakers=["ada"])
UNHEARD = synthetic_rows(["left", "go"], speakers=["ada"], take=1)


def random_chain(states, channels, components, random):
    transitions = random.dirichlet(np.ones(2 * channels), (states, channels)).reshape(states, channels, 2, channels)
    groups = random.normal(size=(states * channels, 6, 2)).astype(np.float32)
    return Chain(Mixtures.from_kmeans(list(groups), components, 0.1), transitions.swapaxes(1, 2))


def token(features):
    return Token(features.astype(np.float32), np.ones(len(features), np.float32), 0, len(features), 0, 0)


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_chain_agrees_with_enumeration_of_states_and_channels(channels):
    random = np.random.default_rng(channels)
    chain = random_chain(2, channels, 2, random)
    scores = chain.mixtures.score(random.normal(size=(4, 2))).reshape(4, 2, channels).astype(float)
    totals = []
    for states, path in product([(0, 0, 0, 1), (0, 0, 1, 1), (0, 1, 1, 1)], product(range(channels), repeat=4)):
        transitions = chain.transitions[states[:-1], np.where(np.diff(states), LEAVE, STAY), path[:-1], path[1:]]
        last = chain.transitions[1, LEAVE, path[-1]].sum()
        totals.append(scores[range(4), states, path].sum() + np.log(transitions).sum() + np.log(last))
    flat = scores.reshape(4, -1).astype(np.float32)
    assert chain.trellis.viterbi(flat).score == pytest.approx(max(totals))
    assert chain.trellis.forward_backward(flat).likelihood == pytest.approx(logsumexp(totals))


@pytest.mark.parametrize(("channels", "components"), [(1, 1), (1, 3), (4, 1), (3, 2)])
def test_unsmoothed_re_estimation_never_lowers_the_likelihood(channels, components):
    random = np.random.default_rng(0)
    chain, history = random_chain(4, channels, components, random), []
    tokens = [token(random.normal(np.linspace(-2, 2, n)[:, None], 1, (n, 2))) for n in range(10, 30)]
    for _ in range(10):
        counts = Counts(chain, tokens)
        chain = Chain(counts.statistics.update(0.1), counts.updated_transitions(prior=0))
        history.append(counts.likelihoods.sum())
    assert np.diff(history).min() > -1e-2
    assert history[-1] > history[0] + 10


def test_only_tokens_that_are_both_poor_and_unusual_are_outliers():
    assert phases.outliers(np.array([4, 4.2, 3.8, 4.1, 3.0, 0.5])).tolist() == [False] * 5 + [True]
    assert not phases.outliers(np.array([0.2, 1, 2, 3, 4, 5])).any()
    assert not phases.outliers(np.array([-1.0])).any()


@pytest.mark.parametrize("method", ["n-channel", "neutral", "multi-style", "per-style"])
def test_every_method_trains_and_survives_its_file(method, tmp_path):
    assert method in METHODS
    save(train(ROWS, method=method), tmp_path / "model")
    model = load(tmp_path / "model")
    report = evaluate(UNHEARD, model)
    assert report["rows"] == 8
    assert report["by_style"]["neutral"]["word_accuracy"] == 1
    assert report["stress_accuracy"] > 0.8 if method in ("n-channel", "per-style") else not report["stress_confusion"]
    crossings = np.isfinite(model.log_transitions[2:, :, 0, 1:])
    assert crossings.any() == (method == "n-channel")


def test_the_neutral_baseline_hears_no_other_style():
    neutral = [row for row in ROWS if row.style == "neutral"]
    assert (train(ROWS, method="neutral").words.means == train(neutral).words.means).all()


def test_the_default_decodes_with_phase_three_and_classifies_with_phase_two():
    best, two, three = (train(ROWS, phase=phase) for phase in ("best", "2", "3"))
    assert (best.words.means == three.words.means).all()
    assert (best.classifier.channels.means == two.words.means).all()
    assert (two.words.means != three.words.means).any()


def test_a_missing_style_and_a_single_token_train(tmp_path):
    rows = [row for row in ROWS if (row.text, row.style) != ("go", "sad")] + [Row(say("stop"), "stop", "neutral")]
    save(train(rows), tmp_path / "model")  # loading refuses NaN
    tests = [Row(say("stop", take=1), "stop"), Row(say("go", "sad"), "go")]
    assert evaluate(tests, load(tmp_path / "model"))["word_accuracy"] == 1


def test_one_recording_is_enough():
    model = train([Row(say("stop"), "stop")], rate=16000)
    assert (model.styles, model.stressed) == (("neutral",), ())
    assert evaluate([Row(say("stop", take=1), "stop")], model)["word_accuracy"] == 1


def test_sizes_follow_the_data_unless_given():
    rows = [Row(say(text, take=take), text) for text in ("go", "turn left now") for take in range(2)]
    assert train(rows).lengths == pytest.approx((15, 45), rel=0.15)
    model = train(rows, states=15, mixtures=2, features="table-2")
    assert model.words.means.shape == (30, 2, 28)


def test_names_come_from_the_manifest_whatever_their_case():
    names = {"neutral": "Ruhig", "angry": "wütend", "fearful": "WÜTEND", "sad": "müde"}
    rows = [
        replace(row, style=names[row.style], text=row.text.upper() if n % 2 else row.text) for n, row in enumerate(ROWS)
    ]
    model = train(rows, neutral="ruhig", stressed=["Wütend"])
    assert (model.commands, model.styles, model.stressed) == (("left", "go"), ("Ruhig", "wütend", "müde"), ("wütend",))


@pytest.mark.parametrize(
    ("rows", "fields", "error", "cause"),
    [
        (ROWS, {"rate": 44100}, OptionsError, "training.rate"),
        (ROWS, {"stressed": ["bored"]}, OptionsError, "'bored' is not one of"),
        (ROWS, {"styles": ["bored"]}, ManifestError, "no train row has the style 'bored'"),
        (ROWS, {"styles": ["angry"], "method": "neutral"}, ManifestError, "style 'neutral'"),
        (ROWS, {"speakers": ["zed"]}, ManifestError, "speaker 'zed'"),
        (ROWS, {"states": 200}, ManifestError, "too short for 200 states"),
        ([*ROWS, Row(say("go"), "go", place="line 9")], {}, ManifestError, "line 9: `style` is missing"),
        ([Row(Audio(np.zeros(8000, np.float32), 8000), "go")], {}, ManifestError, "silent"),
        ([Row(Audio(say("go", pause=0).samples[2000:2100], 8000), "go")], {}, ManifestError, "too short"),
        ([Row(say("go"), "go", split="test")], {}, ManifestError, "no rows whose split is 'train'"),
    ],
)
def test_mistakes_are_named(rows, fields, error, cause):
    with pytest.raises(error, match=cause):
        train(rows, **fields)


def test_progress_runs_each_stage_to_its_end_and_nothing_is_printed(capsys):
    calls = []
    train(ROWS, lambda *call: calls.append(call))
    assert calls[0] == ("Reading audio", 0, 8)
    assert all(done == total for done, total in {stage: rest for stage, *rest in calls}.values())
    assert capsys.readouterr().out == ""


def test_evaluation_counts_each_row_once_and_a_rejection_as_an_error(word_model):
    rows = [
        Row(say("left"), "Left", "NEUTRAL"),
        Row(say("left", "angry"), "go", "angry"),
        Row(say("go stop", "angry"), "go stop", "sad"),
        Row(Audio(np.zeros(800, np.float32), 8000), "go", "sad"),
        Row(say("stop"), "stop", "bored"),
        Row(say("stop"), "stop", "sad", split="train"),
    ]
    report = json.loads(json.dumps(evaluate(rows, word_model), allow_nan=False))
    assert (report["rows"], report["word_accuracy"], report["stress_accuracy"]) == (5, 3 / 5, 2 / 4)
    assert report["word_confusion"]["go"] == {"left": 1, "": 1}
    assert report["stress_confusion"] == {"neutral": {"neutral": 1}, "angry": {"angry": 1}, "sad": {"angry": 1, "": 1}}
    assert report["by_style"]["neutral"]["separation"] > 0 > report["by_style"]["angry"]["separation"]
    assert [each["recognized_style"] for each in report["files"] if each["style"] == "sad"] == ["angry", None]
    assert report["by_style"]["bored"]["stress_accuracy"] is None


def test_styles_that_training_left_out_are_skipped_unless_named():
    model = train(ROWS, styles=["neutral", "angry"], method="neutral")
    report = evaluate(UNHEARD, model)
    assert (list(report["by_style"]), report["skipped"]) == (["neutral", "angry"], {"fearful": 2, "sad": 2})
    assert evaluate(UNHEARD, model, styles=list(STYLES))["rows"] == 8


def test_six_real_speakers_teach_words_and_styles(speech):
    styles = ["neutral", "angry", "fearful", "sad"]
    rows = [replace(row, split=None) for row in read_manifest(speech / "crema.jsonl") if row.split == "train"]
    speakers = list(dict.fromkeys(row.speaker for row in rows))
    validation = [speaker for speaker in speakers if zlib.crc32(speaker.encode()) % 6 == 0]
    model = train(rows, styles=styles, speakers=[speaker for speaker in speakers if speaker not in validation][:6])
    report = evaluate(rows, model, speakers=validation[:3])
    assert report["word_accuracy"] > 0.96
    assert report["stress_accuracy"] > 0.55
