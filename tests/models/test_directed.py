from dataclasses import replace

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer, Roster, warm_up
from stentor.engine.directed.partition import GROUPS, STATISTICS, Pieces
from stentor.engine.errors import ManifestError, ModelError, OptionsError
from stentor.models import evaluate, load, read_manifest, save, train
from stentor.models.data.synthetic import say, synthetic_rows
from stentor.models.data.tokens import read_samples
from stentor.models.io import directed_file, file
from stentor.models.training.detectors import candidates, most_separable, train_detectors
from stentor.models.training.directed import GROUP_OF, spoken_frames, train_partitioner

STYLES = ["neutral", "angry", "sad"]
ROWS = synthetic_rows(["left", "go"], STYLES)
CALL = np.concatenate([say("left go", take=1).samples, np.zeros(16000, np.float32), say("go", "angry", take=1).samples])


@pytest.fixture(scope="module")
def model():
    return train(ROWS, method="stress-directed")


def finals(model, pieces, **options):
    stream = Recognizer(model, **options).stream(8000)
    events = [event for piece in pieces for event in stream.feed(piece)] + stream.finish()
    return [event for event in events if event["type"] == "final"]


def test_it_hears_an_unheard_voice_after_a_trip_through_its_file(model, tmp_path):
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    warm_up(loaded)
    assert finals(loaded, [CALL]) == finals(model, [CALL])
    report = evaluate(synthetic_rows(["left", "go"], STYLES, ["zed"]), loaded)
    assert report["word_accuracy"] == 1
    assert report["stress_accuracy"] > 0.8


def test_it_decides_at_each_endpoint_however_the_audio_is_cut(model):
    whole, cut = finals(model, [CALL]), finals(model, np.array_split(CALL, 97))
    assert [(final["text"], final["stress"]["style"]) for final in whole] == [("left go", "neutral"), ("go", "angry")]
    for one, other in zip(whole, cut, strict=True):
        assert (one["text"], one["start"], one["end"]) == (other["text"], other["start"], other["end"])
        assert one["stress"]["scores"] == pytest.approx(other["stress"]["scores"], abs=1e-3)


def test_the_classifier_and_not_the_best_score_chooses_the_recognizer(model):
    """In the channel `sad`, the two words' Gaussians change places."""
    states, channels = model.lengths[0], len(STYLES)
    even = train(ROWS, method="stress-directed", states=states)
    rows = np.arange(len(even.words)).reshape(2, states, channels)
    rows[:, :, 2] = rows[::-1, :, 2].copy()
    biased = replace(even.stress_classifier.calibration, bias=np.array([0, 0, 1000], np.float32))
    swapped = replace(even, words=even.words[rows.ravel()])
    forced = replace(swapped, stress_classifier=replace(even.stress_classifier, calibration=biased))
    options = {"phrases": ["left", "go"], "min_confidence": 0}
    assert finals(swapped, [say("left").samples], **options)[0]["text"] == "left"
    (final,) = finals(forced, [say("left").samples], **options)
    assert (final["text"], final["stress"]["style"], final["stress"]["occupancy"]["sad"]) == ("go", "sad", 1)


def test_it_takes_keywords_and_speakers_and_ignores_silence(model):
    roster = Roster.enrol(model.speakers, {"ada": [say("left go left", take=2)]})
    (heard,) = Recognizer(model, roster=roster, keywords=["go"]).recognize(say("left go"))["utterances"]
    assert (heard["text"], heard["speaker"]["ranking"][0]["name"]) == ("go", "ada")
    assert not Recognizer(model).recognize(Audio(np.zeros(8000, np.float32), 8000))["utterances"]


def test_an_utterance_after_a_long_silence_is_searched_again(model):
    (final,) = finals(model, [np.zeros(30 * 8000, np.float32), say("left", "angry").samples])
    assert final["text"] == "left"
    assert final["start"] == pytest.approx(30.3, abs=0.1)


def test_one_recording_of_each_style_trains_in_any_script():
    rows = [replace(row, text="左") for row in synthetic_rows(["left"], STYLES[:2], ["ada"])]
    (final,) = finals(train(rows, method="stress-directed", classifier="untargeted"), [say("left").samples])
    assert final["text"] == "左"
    assert sum(final["stress"]["scores"].values()) == pytest.approx(1, abs=1e-3)


def test_options_that_make_no_sense_are_named():
    with pytest.raises(ManifestError, match="two or more styles"):
        train(ROWS, method="stress-directed", styles=["sad"])
    with pytest.raises(OptionsError, match="`classifier` is for"):
        train(ROWS, classifier="untargeted")


def test_every_tensor_of_the_classifier_is_checked(model, tmp_path):
    description, tensors = directed_file.pack(model)
    for name, tensor in tensors.items():
        if name.startswith(("partition", "detectors", "calibration")) and tensor.size:
            without = {other: value for other, value in tensors.items() if other != name}
            for wrong in ({}, {name: tensor[1:]}, {name: tensor * np.nan}, {name: tensor + 10**7}):
                (tmp_path / "model").write_bytes(file.serialise("stress-directed", description, without | wrong))
                with pytest.raises(ModelError, match=name):
                    load(tmp_path / "model")


def test_a_copy_of_a_chosen_feature_adds_no_separability():
    covariance = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1.0]])
    assert most_separable(covariance, np.array([2, 2, 1.0]), 2) == [0, 2]


def test_each_group_gets_the_feature_that_tells_its_styles_apart():
    random, telling = np.random.default_rng(0), candidates("tri-partition")[[5, -3]]
    styles, utterances = np.arange(200, dtype=np.int32) % 2, []
    for style in styles:
        statistics = random.normal(size=(2, 3 * STATISTICS)).astype(np.float32)
        statistics[[0, 1], telling] += 4 * style
        utterances.append(Pieces(np.array([1, 2]), statistics))
    detectors = train_detectors(utterances[:150], styles[:150], 2, "tri-partition")
    assert detectors.chosen[1:3, 0, 0].tolist() == telling.tolist()
    assert np.mean([detectors.evidence(pieces).channels.argmax() for pieces in utterances[150:]] == styles[150:]) > 0.9
    assert not detectors.output[3].any()  # a group with no pieces abstains


def test_the_partition_finds_the_fricatives_of_an_unheard_speaker(speech):
    rows = [row for row in read_manifest(speech / "crema.jsonl") if row.style == "neutral" and row.split == "train"]
    partitioner = train_partitioner(rows[:48], 8000)

    def share(text):
        clips = [spoken_frames(read_samples(row, 8000), 8000) for row in rows[48:150] if row.text == text]
        return np.mean(np.concatenate([partitioner.pieces(clip).groups for clip in clips]) == GROUP_OF["S"])

    assert share("the surface is slick") > 2 * share("i would like a new alarm clock")
    assert (len(GROUPS), len(GROUP_OF)) == (8, 39)
