import io
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from stentor.engine import Options
from stentor.engine.errors import AudioError
from stentor.engine.features.spectrum import BANDS
from stentor.models.data.synthetic import say
from stentor.service.errors import SpeakerError, StorageError
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.settings import Settings
from stentor.service.storage.clips import pack, unpack
from stentor.service.storage.database import Database
from stentor.service.storage.jobs import JobStore
from stentor.service.storage.tables import metadata, recordings


@pytest.fixture
def settings(tmp_path, word_model_path):
    (tmp_path / "models").mkdir()
    shutil.copy(word_model_path, tmp_path / "models" / "words")
    return Settings.load(data=tmp_path, model="words")


@pytest.fixture(params=["sqlite", "postgresql"])
def recognizers(request, settings):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    with RecognizerCache(settings.model_copy(update={"database_url": url})) as recognizers:
        yield recognizers


def speech(speaker, words=8):
    return say(" ".join(["left", "go"] * (words // 2)), speaker=speaker)


def other_model(identity):
    """Its voiceprint is the number of frames, and it wants more of them than the real model does."""

    def voiceprint(clips):
        made.append(frames := sum(map(len, clips)))
        if frames < 700:
            raise AudioError("too little speech")
        return np.array([frames], np.float32)

    made = []
    return SimpleNamespace(speakers=SimpleNamespace(identity=identity, rate=16000, voiceprint=voiceprint), made=made)


def test_the_migrations_give_the_schema_that_the_code_uses(recognizers):
    with recognizers.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_new_model_enrols_again_from_features_once_and_skips_what_it_cannot_use(recognizers):
    recognizers.enrol("brief", [speech("ada")])
    recognizers.enrol("ample", [speech("ben", 16)])
    model = other_model("new")
    assert recognizers.roster(model).names == ("ample",)
    assert len(model.made) == 2
    recognizers.enrol("third", [speech("cy", 16)])
    assert recognizers.roster(model).names == ("ample", "third")
    assert len(model.made) == 3
    recognizers.enrol("brief", [speech("ada")])
    assert recognizers.roster(model).names == ("ample", "brief", "third")
    assert (
        recognizers.recognizer(Options()).recognize(speech("ben"))["utterances"][0]["speaker"]["ranking"][0]["name"]
        == "ample"
    )


def test_a_damaged_enrolment_does_not_keep_the_others_out(recognizers):
    recognizers.enrol("damaged", [speech("ada", 16)])
    with recognizers.database.transaction() as connection:
        connection.execute(recordings.update().values(features=b"damaged"))
    recognizers.enrol("sound", [speech("ben", 16)])
    assert recognizers.roster(other_model("new")).names == ("sound",)


def test_additions_at_the_same_moment_are_all_kept_and_all_in_the_voiceprint(recognizers):
    audio = speech("ada")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: recognizers.enrol("ada", [audio]), range(4)))
    recognizers.enrol("alone", [audio] * 4)
    assert recognizers.speakers.get("ada")["clips"] == 4
    recognizers.roster(recognizers.models.get())
    made, _ = recognizers.speakers.voiceprints(recognizers.models.get().speakers.identity)
    np.testing.assert_allclose(made["ada"], made["alone"], rtol=1e-4, atol=1e-4)


def test_deletion_leaves_nothing_in_any_file(settings):
    random = np.random.default_rng(0)
    traces = {}
    with RecognizerCache(settings) as recognizers:
        for _ in range(150):
            name = random.bytes(random.integers(8, 50)).hex()
            clip = {rate: random.random((random.integers(1, 9), n + 1)).astype(np.float16) for rate, n in BANDS.items()}
            vector = random.random(random.integers(8, 300), np.float32)
            recognizers.speakers.add(name, [clip], "model", vector, made_at=None)
            traces[name] = [name.encode(), vector[:4].tobytes(), *(rows[0, :8].tobytes() for rows in clip.values())]
        for name in random.permutation(list(traces)):
            stored = b"".join(path.read_bytes() for path in settings.data.glob("stentor.db*"))
            assert any(trace in stored for trace in traces[name][1:])
            recognizers.speakers.delete(str(name))
            stored = b"".join(path.read_bytes() for path in settings.data.glob("stentor.db*"))
            assert not [trace for trace in traces[name] if trace in stored]
    assert settings.database_file.stat().st_mode & 0o077 == 0


def test_a_later_releases_database_is_left_alone(settings):
    RecognizerCache(settings).database.close()
    with closing(sqlite3.connect(settings.database_file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(StorageError, match="later release"):
        RecognizerCache(settings)


def test_a_database_that_cannot_be_opened_is_named(settings):
    settings.database_file.write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="not a database"):
        RecognizerCache(settings)
    with pytest.raises(StorageError, match="STENTOR_DATABASE_URL"):
        RecognizerCache(settings.model_copy(update={"database_url": "mysql://x"}))


@pytest.mark.parametrize(
    "rows", [np.zeros((3, 9), np.float16), np.zeros((3, 33)), np.full((3, 33), np.nan, np.float16)]
)
def test_an_export_that_holds_no_features_is_refused(rows):
    with pytest.raises(SpeakerError, match="damaged"):
        unpack(pack([{8000: rows, 16000: np.zeros((3, 65), np.float16)}]))


def as_released(export):
    """The same export in format 1, which has no checksum."""
    tensors = {name: rows for name, rows in safetensors.numpy.load(export).items() if "/" in name}
    return safetensors.numpy.save({"version": np.array([1], np.int32), **tensors})


def test_a_damaged_export_is_refused_and_replaces_nothing(settings):
    with RecognizerCache(settings) as recognizers:
        recognizers.enrol("ada", [speech("ada")])
        export = recognizers.speakers.export("ada")
        old = as_released(export)
        recognizers.restore("ada", old)
        zeroed = [
            whole[:first] + bytes(count) + whole[first + count :]
            for whole in (old, export)
            for first, count in ((2000, len(whole) - 2000), (len(whole) // 2, 8))
        ]
        for damaged in (*zeroed, export[:-100] + bytes([export[-100] ^ 1]) + export[-99:]):
            with pytest.raises(SpeakerError, match="damaged"):
                recognizers.restore("ada", damaged)
        assert recognizers.speakers.export("ada") == export


@pytest.mark.parametrize("size", [0, 1, 4096])
def test_a_database_that_was_cut_short_is_refused_untouched(settings, size):
    with RecognizerCache(settings) as recognizers:
        recognizers.enrol("ada", [speech("ada")])
    settings.database_file.write_bytes(remains := settings.database_file.read_bytes()[:size])
    with pytest.raises(StorageError, match=r"stentor\.db|malformed"):
        RecognizerCache(settings)
    assert settings.database_file.read_bytes() == remains


def test_processes_that_start_together_make_one_database(settings):
    with ThreadPoolExecutor(8) as pool:
        databases = list(pool.map(Database, [settings] * 8))
    assert len({database.id for database in databases}) == 1
    for database in databases:
        database.close()


def test_a_released_database_opens_whole(recognizers, settings):
    recognizers.enrol("ada", [speech("ada")])
    export = recognizers.speakers.export("ada")
    with recognizers.database.transaction() as connection:
        connection.execute(recordings.update().values(features=as_released(export)))
        connection.exec_driver_sql("DROP TABLE instance")
        connection.exec_driver_sql("DROP TABLE option_sets")
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '1'")
        url = None if recognizers.database.is_sqlite else connection.engine.url.render_as_string(hide_password=False)
    (settings.data / "jobs" / "00000000-0000-0000-0000-000000000000").mkdir(parents=True)
    start(settings, url)
    with RecognizerCache(settings.model_copy(update={"database_url": url})) as upgraded:
        assert upgraded.speakers.export("ada") == export
        assert upgraded.roster(upgraded.models.get()).names == ("ada",)
        assert upgraded.option_sets.list() == []
        for phrase in ("go", "left"):
            upgraded.store_options("orders", Options(phrases=[phrase], speakers=["ada"]))
        assert upgraded.recognizer(Options(option_set="orders")).options.phrases == ("left",)


def start(settings, url=None, job=False):
    """What a server does to its data folder as it starts."""
    settings = settings.model_copy(update={"database_url": url})
    with closing(Database(settings, serving=True)) as database:
        if job:
            JobStore(database, settings).submit(Options(), [("a", io.BytesIO(b"a"))])


def test_a_data_folder_is_served_with_its_own_database_alone(settings, database_url, postgresql):
    start(settings)
    start(settings, database_url, job=True)  # the move from SQLite, while no job is stored
    settings.database_file.unlink()
    assert settings.has_database
    with pytest.raises(StorageError, match="STENTOR_DATABASE_URL"):
        RecognizerCache(settings)
    with pytest.raises(StorageError, match="another database"):
        start(settings, f"{postgresql}/postgres")
    start(settings, database_url)
    settings.binding_file.unlink()  # as the last release left it
    with pytest.raises(StorageError, match="STENTOR_DATABASE_URL"):
        start(settings)
    assert not settings.database_file.exists()
    assert len(list(settings.data.glob("jobs/*/0.audio"))) == 1


def test_a_served_folder_misses_its_sqlite_file_and_does_not_leave_its_jobs(settings, database_url):
    start(settings, job=True)
    with pytest.raises(StorageError, match="another database"):
        start(settings, database_url)
    RecognizerCache(settings.model_copy(update={"database_url": database_url})).database.close()  # to import speakers
    settings.database_file.unlink()
    with pytest.raises(StorageError, match="is missing"):
        RecognizerCache(settings)
