"""A disk that is full: nothing is lost, nothing is left behind, and deleting still works."""

import io
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

# The server gets a small file system of its own, which no other process sees.
ON_SMALL_DISK = 'cd "$0" && mount -t tmpfs -o size=8m none "$0" && cp -r models "$0" && cd / && exec "$@"'


@pytest.fixture(scope="module")
def audio(kit):
    """A small file whose trace is over a megabyte."""
    file = io.BytesIO()
    soundfile.write(file, np.pad(np.frombuffer(kit.pcm("left go"), "<i2"), (0, 600 * 8000)), 8000, format="FLAC")
    return file.getvalue()


def paused_job(server, kit, audio):
    job = server.http.post("/v1/jobs", files={"files": audio}, data={"options": '{"trace": true}'}).headers["Location"]
    kit.wait_until(lambda: server.http.get(job).json()["status"] in ("paused", "done"))
    assert server.http.get(job).json()["status"] == "paused"
    assert server.http.get("/readyz").json()["code"] == "storage_unavailable"
    return job


def test_a_result_that_cannot_be_written_pauses_its_job_even_across_a_restart(launch, kit, audio):
    first = launch(job_lease_seconds=1).ready()
    with first.limited(psutil.RLIMIT_FSIZE, 1_000_000):
        for path, field in (("/v1/jobs", "files"), ("/v1/recognize", "file")):
            reply = first.http.post(path, files={field: bytes(2_000_000)})
            assert (reply.status_code, reply.json()["code"]) == (503, "storage_unavailable")
        job = paused_job(first, kit, audio)
        assert first.recognize(kit.wav("go")).json()["utterances"][0]["text"] == "go"
    kit.wait_until(lambda: first.http.get(job).json()["status"] == "done")
    assert first.http.get("/readyz").status_code == 200
    (expected,) = first.http.get(f"{job}/results").json()["results"]
    assert expected["result"]["utterances"][0]["text"] == "left go"

    psutil.Process(first.process.pid).rlimit(psutil.RLIMIT_FSIZE, (1_000_000, 1_000_000))
    job = paused_job(first, kit, audio)
    first.kill()
    assert [path.read_bytes() for path in first.data.glob("jobs/*/*.audio")] == [audio]
    second = launch(job_lease_seconds=1).ready()
    kit.wait_until(lambda: second.http.get(job).json()["status"] == "done")
    assert second.http.get(f"{job}/results").json()["results"] == [expected]
    assert sorted(path.name for path in first.data.glob("jobs/*/*")) == ["0.json"] * 2 + ["request.json"] * 2


def test_on_a_full_disk_additions_are_refused_whole_and_deleting_works(launch, kit, audio, tmp_path):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    server = launch(wrapper=["unshare", "-rm", "sh", "-c", ON_SMALL_DISK, tmp_path / "data"]).ready()
    data = Path(f"/proc/{server.process.pid}/root{server.data}")

    def fill(leaving=0):
        with (data / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):
                while filler.write(bytes(4096)):
                    pass
            filler.truncate(filler.tell() - leaving)

    for name in ("ada", "ben"):
        server.enrol(name).raise_for_status()
    fill(leaving=400_000)
    job = paused_job(server, kit, audio)
    fill()
    assert server.enrol("cy").json()["code"] == "storage_unavailable"
    assert server.http.post("/v1/jobs", files={"files": audio}).json()["code"] == "storage_unavailable"
    assert server.recognize(kit.wav("go left")).json()["utterances"][0]["speaker"]["ranking"]
    for path in ("/v1/speakers/ada", job):
        fill()
        assert server.http.delete(path).status_code == 204
    assert [speaker["name"] for speaker in server.http.get("/v1/speakers").json()["speakers"]] == ["ben"]
    assert not list((data / "jobs").iterdir())
    fill()
    assert server.http.get("/readyz").status_code == 503
    (data / "filler").unlink()
    assert server.http.get("/readyz").status_code == server.enrol("cy").status_code == 200
