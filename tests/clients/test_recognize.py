import csv
import shutil
from pathlib import Path

import psutil
import pytest

from stentor.clients import batch
from stentor.clients.terminal import CommandError
from stentor.engine import Options, Recognizer

WORDS = ["stop", "left", "go", "right"] * 3


@pytest.fixture
def recognize(stentor, word_model_path):
    return lambda *arguments: stentor("recognize", "--model", word_model_path, *arguments)


@pytest.fixture
def files(wav):
    """The first is the slowest, and two are bad."""
    names = [wav(f"{n}.wav", word, pause=0.3 if n else 20) for n, word in enumerate(WORDS)]
    Path("notes.wav").write_text("not audio")
    return [*names[:2], "notes.wav", "missing.wav", *names[2:]]


def texts(result):
    return [utterance["text"] for utterance in result["utterances"]]


def test_json_is_the_librarys_result(recognize, wav, word_model, data):
    ran = recognize(wav("a.wav", "left go", style="angry"), "--json", "--trace", "--phrases", "left go,stop")
    expected = Recognizer(word_model, trace=True, phrases=["left go", "stop"]).recognize("a.wav")
    assert (ran.status, ran.err, ran.json) == (0, "", [{"file": "a.wav", **expected}])
    assert texts(expected) == ["left go"]
    assert not data.exists()


def test_a_folder_is_ranked_for_people_and_in_every_format(recognize, wav):
    long = "left right go stop"
    files = [wav("calm.wav", long), wav("brief.wav", "go", style="angry"), wav("angry.wav", long, style="angry")]
    order = ["angry.wav", "brief.wav", "calm.wav"]
    ran = recognize(*files, "missing.wav", "--rank")
    assert (ran.status, [word for word in ran.out.split() if word.endswith(".wav")]) == (1, order)
    assert [line["file"] for line in recognize(*files, "--rank", "--json").json] == order
    table = recognize(*files, "--rank-by", "talk-time", "--format", "summary").out
    assert [row[0] for row in csv.reader(table.splitlines()[1:])][-1] == "brief.wav"
    recognize(*files, "--rank", "--no-stress").fails_with("--rank-by keywords")


def test_the_trace_is_never_dropped_in_silence(recognize, wav):
    header, *rows = csv.reader(recognize(wav("a.wav", "go"), "--trace", "--format", "csv").out.splitlines())
    assert [row[header.index("time")] for row in rows[:3]] == ["0.0", "0.01", "0.02"]
    assert "does not hold the trace" in recognize("a.wav", "--trace", "--format", "srt").err


def test_people_see_words_slots_and_style(recognize, wav):
    Path("g.jsgf").write_text("#JSGF V1.0; grammar g; public <c> = go (left | right) {way};", encoding="utf-16")
    ran = recognize(wav("a.wav", "go right", style="sad"), "--grammar", "g.jsgf", "--no-alert")
    name, utterance, intent, slots = ran.out.splitlines()
    assert name == "a.wav"
    assert "go right" in utterance
    assert "sad" in utterance
    assert (intent.strip(), slots.strip()) == ("intent: c", "slots: way=right")


def test_a_model_is_found_by_its_name_under_data(stentor, wav, word_model_path):
    Path("elsewhere/models").mkdir(parents=True)
    shutil.copy(word_model_path, "elsewhere/models/mine")
    ran = stentor("recognize", wav("a.wav", "stop"), "--model", "mine", "--data", "elsewhere", "--json")
    assert texts(ran.json[0]) == ["stop"]


def test_bad_files_are_reported_in_their_place(recognize, files):
    ran = recognize(*files, "--json")
    assert ran.status == 1
    assert [result["file"] for result in ran.json] == files
    assert [result["error"]["code"] for result in ran.json[2:4]] == ["bad_audio"] * 2
    assert [texts(result) for result in ran.json if "error" not in result] == [[word] for word in WORDS]
    not_audio, missing = ran.err.splitlines()
    assert not_audio.startswith("error: notes.wav: the file is not audio")
    assert missing.startswith("error: missing.wav: the file cannot be read")


def test_processes_give_the_same_results_in_the_same_order(recognize, files):
    assert recognize(*files, "--json", "--workers", "2") == recognize(*files, "--json")


def test_only_a_large_job_starts_processes(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    counts = [batch._workers_worth_starting([Path("missing")] * files, Options()) for files in (3, 700, 5000)]
    assert counts == [1, 3, 8]


def test_a_dask_cluster_gives_the_same_results_in_the_same_order(recognize, files):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster:
        on_cluster = recognize(*files, "--json", "--dask", cluster.scheduler_address)
        assert cluster.scheduler.task_prefixes["run"].state_counts["memory"] == len(files)
    here = recognize(*files, "--json")
    assert (on_cluster.status, on_cluster.json) == (1, here.json)


def test_a_folder_is_its_audio_files_sorted(recognize, wav):
    for name in ("calls/b.WAV", "calls/a/z.wav", "calls/._b.wav", "calls/.trash/c.wav", "calls/list.txt", "named"):
        wav(name, "go")
    ran = recognize("named", "calls", "--json")
    assert [Path(result["file"]).as_posix() for result in ran.json] == ["named", "calls/a/z.wav", "calls/b.WAV"]
    assert (ran.status, "left out 1 of 3" in ran.err) == (0, True)


def test_a_table_joins_the_results_under_one_header(recognize, files):
    ran = recognize(*files, "--format", "csv")
    rows = list(csv.DictReader(ran.out.removeprefix("\ufeff").splitlines()))
    assert (ran.status, [row["text"] for row in rows]) == (1, WORDS)


def test_each_recording_gets_a_file_of_its_own(recognize, wav):
    said = {"a/x.wav": "go", "b/x.wav": "left", "b/x.au": "stop"}
    for name, word in said.items():
        wav(f"calls/{name}", word)
    assert recognize("calls/a/../b", "calls/a", "--format", "vtt", "--out", "captions") == (0, "", "")
    for name, word in said.items():
        assert word in Path(f"captions/{name}.vtt").read_text()


def test_a_file_name_is_neither_markup_nor_an_escape(recognize, wav):
    ran = recognize(wav("[bold]:smile:\x1b[2J.wav", "go"), "[/]\x07.wav")
    assert ran.out.splitlines()[0] == r"[bold]:smile:\x1b[2J.wav"
    assert ran.err.startswith(r"error: [/]\x07.wav: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--phrases", "jump"], "'jump'"),
        (["--phrases", ","], "phrases"),
        (["--phrases", "go", "--grammar", "a.txt"], "not both"),
        (["--grammar", "missing.jsgf"], "missing.jsgf: No such file"),
        (["--phrases-file", "ansi.txt"], "line 2: the text is not UTF-8"),
        (["--min-confidence", "7"], "min_confidence"),
        (["--pronounce", "nav"], "WORD=PHONES"),
        (["--speakers", "nobody"], "'nobody'"),
        (["--model", "unheard-of"], "unheard-of"),
        (["--model", "a.txt"], "not a model"),
        (["--format", "doc"], "one of jsonl, csv"),
        (["--format", "vtt"], "--out"),
        (["--format", "csv", "--json"], "not both"),
        (["--out", "results"], "--format"),
        (["empty"], "no audio files"),
    ],
)
def test_a_mistake_stops_the_run_with_one_line(recognize, wav, arguments, cause):
    Path("a.txt").write_text("go")
    Path("ansi.txt").write_text("go\ncafé\n", encoding="cp1252")
    Path("empty").mkdir()
    recognize(wav("a.wav", "go"), "--workers", "2", "a.wav", *arguments).fails_with(cause)


def test_a_result_is_replaced_only_when_asked(recognize, wav):
    arguments = wav("a.wav", "go"), wav("b.wav", "stop"), "b.wav", "--format", "srt", "--out", "."
    Path("b.wav.srt").write_text("corrected by hand")
    recognize(*arguments).fails_with("--force")
    assert (Path("a.wav.srt").exists(), Path("b.wav.srt").read_text()) == (False, "corrected by hand")
    assert recognize(*arguments, "--force").status == 0
    assert "stop" in Path("b.wav.srt").read_text()
    assert recognize(*arguments[:-1], "new").status == 0


def test_warnings_name_their_file_in_every_output(recognize, wav):
    whole = Path(wav("a.wav", "go", pause=1)).read_bytes()
    Path("a.wav").write_bytes(whole[:-8000])
    for how in ([], ["--json"], ["--format", "csv"]):
        ran = recognize("a.wav", *how)
        assert (ran.status, "go" in ran.out) == (0, True)
        assert ran.err.startswith("warning: a.wav: The file is cut short")


def test_a_folder_of_raw_files_is_heard_as_stated(recognize, wav):
    Path("calls/a.sln").write_bytes(Path(wav("calls/b.wav", "go")).read_bytes()[44:])
    ran = recognize("calls", "--encoding", "pcm_s16le", "--rate", "8000", "--json")
    assert [texts(result) for result in ran.json] == [["go"], ["go"]]
    recognize("calls/a.sln", "--rate", "8000").fails_with("both --encoding and --rate")


def test_a_dask_batch_outlives_its_only_worker(word_model, wav):
    distributed = pytest.importorskip("distributed")
    job, files = batch.Job(word_model, Options(), None), [Path(wav(f"{n}.wav", word)) for n, word in enumerate(WORDS)]
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster:
        outcomes = batch.on_cluster(job, files, cluster.scheduler_address)
        first = next(outcomes)
        psutil.Process(cluster.workers[0].pid).kill()  # its nanny starts another
        assert [texts(result) for result in (first, *outcomes)] == [[word] for word in WORDS]

        outcomes = batch.on_cluster(job, files, cluster.scheduler_address)
        next(outcomes)
    with pytest.raises(CommandError, match="Dask scheduler"):
        list(outcomes)


def test_people_see_typed_values(stentor):
    example = Path(__file__).parents[2] / "examples" / "air_traffic"
    ran = stentor("recognize", example / "clips" / "squawk.opus", "--grammar", example / "controller.jsgf")
    assert ran.out.splitlines()[-1].strip() == "values: registration=GABCD, code=0421"


def test_wake_phrases_and_fillers(recognize, wav):
    def heard(*flags):
        (result,) = recognize(wav("a.wav", "go left"), "--phrases", "left", "--json", *flags).json
        return [utterance["text"] for utterance in result["utterances"] if utterance["text"]]

    assert heard("--wake", "go") == heard("--fillers", "go") == ["left"]
    assert heard("--wake", "stop") == []
