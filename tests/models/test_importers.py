import pytest

from stentor.engine.errors import ManifestError
from stentor.models import read_manifest
from stentor.models.data.importers import import_corpus
from stentor.models.data.manifest import write_manifest


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("layout", "name", "expected"),
    [
        ("folders", "go/1.wav", ("go", None, None, None)),
        ("folders", "angry/turn_left/1.FLAC", ("turn left", "angry", None, None)),
        ("folders", "ada/angry/go/1.wav", ("go", "angry", "ada", None)),
        ("susas", "speech/simulate/boston1/lombard/break2.sph", ("break", "lombard", "boston1", None)),
        ("susas", "NYC1/TRAIN/EIGHTY12.SPH", ("eighty", "neutral", "nyc1", None)),
        ("crema", "AudioWAV/1001_TSI_ANG_XX.wav", ("the surface is slick", "angry", "1001", "train")),
        ("crema", "AudioWAV/1002_TSI_NEU_XX.wav", ("the surface is slick", "neutral", "1002", "test")),
        ("emodb", "wav/03a02Wb.wav", ("das will sie am mittwoch abgeben", "angry", "03", None)),
        ("ravdess", "Actor_04/03-01-06-01-02-01-04.wav", ("dogs are sitting by the door", "fearful", "04", None)),
        ("tess", "YAF_fear/YAF_back_fear.wav", ("say the word back", "fearful", "YAF", None)),
        ("digits", "recordings/7_theo_12.wav", ("seven", None, "theo", None)),
        ("speech-commands", "backward/0c540988_nohash_0.wav", ("backward", None, "0c540988", "test")),
    ],
)
def test_each_layout_survives_its_manifest(tmp_path, layout, name, expected):
    root = lay_out(tmp_path / "corpus", name, "README.txt", ".hidden/a/b/c/d.wav", "._1.wav")
    write_manifest(import_corpus(layout, root), tmp_path / "lists" / "all.jsonl")
    (row,) = read_manifest(tmp_path / "lists" / "all.jsonl")
    assert (row.text, row.style, row.speaker, row.split) == expected
    assert row.audio.samefile(root / name)


def test_every_third_speaker_is_held_out_unless_others_are_named(tmp_path):
    lay_out(tmp_path, *(f"{place}{n}/angry/go1.sph" for place in ("boston", "nyc") for n in (1, 2, 3)))
    lay_out(tmp_path, "nyc1/free_oov_all/all1.sph")
    for named, held_out in ((None, ["boston3", "nyc3"]), (["nyc1"], ["nyc1"])):
        rows = import_corpus("susas", tmp_path, named)
        assert [row.speaker for row in rows if row.split != "train"] == held_out
        assert len(rows) == 6


def test_crema_gives_the_sex_and_never_trains_on_a_held_out_speaker(tmp_path):
    lay_out(tmp_path, *(f"AudioWAV/{speaker}_TSI_SAD_XX.wav" for speaker in (1001, 1002, 1005)))
    (tmp_path / "VideoDemographics.csv").write_text('"ActorID","Age","Sex"\n1001,51,"Male"\n')
    rows = import_corpus("crema", tmp_path, ["1005"])
    assert [row.split for row in rows] == ["train", "dev", "test"]
    assert rows[0].others == {"sex": "male"}


@pytest.mark.parametrize(
    ("layout", "names", "cause"),
    [
        ("timit", [], "is none of"),
        ("susas", ["a/b/go1.wav"], "found no recordings; expected SPEAKER/CONDITION"),
        ("folders", ["angry/go/1.wav", "stop/1.wav"], "as deep as the others"),
        ("folders", ["1.wav"], "as deep as the others"),
        ("crema", ["AudioWAV/notes.wav"], "does not fit"),
    ],
)
def test_a_folder_that_does_not_fit_is_named(tmp_path, layout, names, cause):
    with pytest.raises(ManifestError, match=cause):
        import_corpus(layout, lay_out(tmp_path, *names))


def test_real_names_give_the_corpus_labels(speech, tmp_path):
    """On CREMA-D's training rows. The reserved corpora's layouts are checked only on the names above."""
    listed = [row for row in read_manifest(speech / "crema.jsonl") if row.split == "train"]
    root = lay_out(tmp_path, *(f"AudioWAV/{row.audio.stem}.wav" for row in listed))
    found, expected = (
        {row.audio.stem: (row.speaker, row.style, row.text, row.split) for row in rows}
        for rows in (import_corpus("crema", root), listed)
    )
    assert found == expected
