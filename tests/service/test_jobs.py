import errno
import io
import json
import os
import shutil
import time
from uuid import UUID, uuid4

import pytest

from stentor.engine import Options
from stentor.service.errors import BusyError, StorageError, UnfinishedError
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.runner import Runner
from stentor.service.settings import Settings
from stentor.service.storage import job_folder
from stentor.service.storage.database import Database
from stentor.service.storage.jobs import JobStore


def submit(server, *files, **options):
    parts = [("files", (f"{number}.wav", file)) for number, file in enumerate(files)]
    return server.http.post("/v1/jobs", files=parts, data={"options": json.dumps(options)})


def results(server, kit, job):
    kit.wait_until(lambda: server.http.get(job).json()["status"] == "done", 120)
    return server.http.get(f"{job}/results").json()["results"]


def test_a_job_gives_a_requests_results_and_keeps_no_audio(server, kit):
    audio = kit.wav("left go", "sad")
    reply = submit(server, audio, b"junk", trace=True)
    assert reply.status_code == 202
    job, folder = reply.headers["Location"], server.data / "jobs" / reply.json()["id"]
    good, bad = results(server, kit, job)
    assert good == {"name": "0.wav", "result": server.recognize(audio, trace=True).json()}
    assert bad["error"]["code"] == "bad_audio"
    assert server.http.get(job).json()["progress"] == 1
    assert {path.suffix for path in folder.iterdir()} == {".json"}
    assert server.http.delete(job).status_code == 204
    assert (server.http.get(job).status_code, folder.exists()) == (404, False)


def test_a_job_takes_more_than_a_request_and_has_a_limit_too(strict, kit):
    job = submit(strict, kit.wav("go", repeats=8), kit.wav("go", repeats=20)).headers["Location"]
    within, beyond = results(strict, kit, job)
    assert within["result"]["duration"] > 10
    assert "limit of 20 seconds" in beyond["error"]["message"]


def test_bad_options_are_refused_at_once(server, kit):
    assert submit(server, kit.wav("go"), phrases=["sideways"]).json()["code"] == "bad_grammar"
    assert server.http.get("/v1/jobs/..").status_code in (404, 422)


def test_a_running_job_can_be_cancelled(server, kit):
    reply = submit(server, kit.wav("left right go stop", repeats=1000))
    job = reply.headers["Location"]
    kit.wait_until(lambda: server.http.get(job).json()["status"] != "queued")
    assert server.http.delete(job).status_code == 204
    assert results(server, kit, submit(server, kit.wav("go")).headers["Location"])[0]["result"]["utterances"]
    assert not (server.data / "jobs" / reply.json()["id"]).exists()


def test_a_job_goes_on_after_kill_9(launch, kit):
    first = launch(job_lease_seconds=1).ready()
    job = submit(first, *[kit.wav("left right go stop", repeats=40)] * 20).headers["Location"]
    kit.wait_until(lambda: first.http.get(job).json()["progress"] > 0.05)
    first.kill()
    assert list(first.data.glob("jobs/*/*.audio"))
    outcomes = results(launch(job_lease_seconds=1).ready(), kit, job)
    assert [outcome["result"] for outcome in outcomes] == [outcomes[0]["result"]] * 20
    assert not list(first.data.glob("jobs/*/*.audio"))


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    settings = Settings.load(data=tmp_path, database_url=url, max_jobs=1, job_lease_seconds=100, job_keep_seconds=1000)
    database = Database(settings)
    yield JobStore(database, settings)
    database.close()


def test_a_lease_has_one_holder_until_it_runs_out_and_results_expire(store, monkeypatch):
    def skip(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    job = UUID(store.submit(Options(), [("a", io.BytesIO(b"a"))])["id"])
    with pytest.raises(BusyError):
        store.submit(Options(), [("b", io.BytesIO(b"b"))])
    with pytest.raises(UnfinishedError):
        store.outcomes(job)
    first = store.claim()
    assert (first.job, store.claim()) == (job, None)
    skip(101)
    second = store.claim()
    assert (second.attempts, store.update(first, progress=0.5), store.update(second, status="done")) == (2, False, True)

    orphan, arriving = store.folder(uuid4()).path, store.folder(uuid4()).path
    orphan.mkdir(), arriving.mkdir()
    os.utime(orphan, (0, 0))
    store.sweep()
    assert (store.folder(job).path.exists(), orphan.exists(), arriving.exists()) == (True, False, True)
    skip(1001)
    store.sweep()
    assert not store.folder(job).path.exists()


def test_a_result_stored_with_no_warnings_or_summary_is_served_and_rendered(server, kit):
    reply = submit(server, kit.wav("go"), b"junk")
    outcomes = results(server, kit, reply.headers["Location"])
    stored = server.data / "jobs" / reply.json()["id"] / "0.json"
    old = json.loads(stored.read_text())
    assert old["result"].pop("warnings") == []
    assert old["result"].pop("summary")["utterances"] == 1
    stored.write_text(json.dumps(old))
    assert results(server, kit, reply.headers["Location"]) == outcomes
    assert '"go"' in server.http.post("/v1/formats/csv", json=old["result"]).text


def test_a_sweep_removes_only_its_own_database_s_folders(store, tmp_path):
    job = UUID(store.submit(Options(), [("a", io.BytesIO(b"a"))])["id"])
    folder, settings = store.folder(job).path, Settings.load(data=tmp_path / "other")
    orphan = shutil.copytree(folder, store.folder(uuid4()).path)
    (settings.data / "jobs").parent.mkdir()
    other = Database(settings)
    (settings.data / "jobs").symlink_to(folder.parent)
    for path in (folder, orphan):
        os.utime(path, (0, 0))
    JobStore(other, settings).sweep()
    other.close()
    assert (folder.exists(), orphan.exists()) == (True, True)
    store.sweep()
    assert (folder.exists(), orphan.exists()) == (True, False)


def test_a_job_that_the_database_refuses_leaves_nothing(store, tmp_path):
    class Upload(io.BytesIO):
        def read(self, size):
            with store._database.transaction() as connection:
                connection.exec_driver_sql("DROP TABLE jobs")
            return b""

    with pytest.raises(StorageError):
        store.submit(Options(), [("a", Upload())])
    assert not list((tmp_path / "jobs").iterdir())


def test_audio_that_the_disk_cannot_read_is_not_blamed(tmp_path, word_model_path, kit, monkeypatch):
    class Failing(io.BytesIO):
        def readinto(self, buffer):
            if self.tell() > 100_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(buffer)

    (tmp_path / "models").mkdir()
    shutil.copy(word_model_path, tmp_path / "models" / "words")
    settings, audio = Settings.load(data=tmp_path, model="words"), kit.wav("go", repeats=20)
    with RecognizerCache(settings) as recognizers:
        store = JobStore(recognizers.database, settings)
        runner = Runner(settings, recognizers, store, lambda: None)
        job = UUID(store.submit(Options(), [("a", io.BytesIO(audio))])["id"])
        with monkeypatch.context() as patch:
            patch.setattr(job_folder, "FileIO", lambda _: Failing(audio))
            runner.start()
            kit.wait_until(lambda: store.get(job)["status"] in ("paused", "done"))
            assert (store.get(job)["status"], store.folder(job).audio(0).read_bytes()) == ("paused", audio)
        kit.wait_until(lambda: store.get(job)["status"] == "done")
        runner.stop()
        assert len(json.loads(next(store.outcomes(job)))["result"]["utterances"]) == 20


def test_a_job_keeps_the_set_as_it_was_when_submitted(server, kit, orders):
    reply = submit(server, kit.wav("stop"), option_set=orders)
    server.http.delete(f"/v1/option-sets/{orders}").raise_for_status()
    request = json.loads((server.data / "jobs" / reply.json()["id"] / "request.json").read_text())
    assert list(request["options"]) == ["grammar"]
    (outcome,) = results(server, kit, reply.headers["Location"])
    assert outcome["result"]["utterances"][0]["intent"] == "halt"
    assert submit(server, kit.wav("stop"), option_set=orders).status_code == 404
