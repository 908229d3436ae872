"""A phrase file gives its phrases however it was saved, or a message that names the cause."""

from pathlib import Path

import pytest

from stentor.clients.flags import Listening

GRAMMAR = "#JSGF V1.0;\ngrammar g;\npublic <c> = left | go right;\n"


def options_of(text):
    Path("phrases").write_text(text, encoding="utf-8")
    return Listening(phrases_file=Path("phrases")).options()


@pytest.mark.parametrize(
    "text",
    [
        "left\n\ngo right\n",
        '["left", "go right"]',
        '[\n  "left",\n  "go right",\n  "[unk]"\n]\n',
        '{"phrases": ["left", "go right"]}',
        "phrase,action\nleft,port\ngo right,starboard\n",
        "Cockpit;\n;\nid;Command\n1;left\n2;go right\n",
        "id\ttext\n1\tleft\n2\tgo right\n",
        "sep=;\nphrase;notes\nleft;a, b\ngo right\n",
        'left,,\n"go right",,\n,,\n',
        '"left","go right"\n',
        'phrase,notes\nleft,"two\nlines"\n"go\nright",\n',
        "Phrases\nleft\ngo right\n",
        "1. left\n2. go right\n",
    ],
)
def test_a_list_in_any_form_gives_its_phrases(text, capsys):
    assert (options_of(text).phrases, capsys.readouterr().err) == (("left", "go right"), "")


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("yes, please\nno\n", ("yes, please", "no")),
        ('"yes, please"\n', ("yes, please",)),
        ("climb 1,000 feet\n", ("climb 1,000 feet",)),
        ('"say ""go"""\n"stop" he said\n', ('say "go"', '"stop" he said')),
        ("command\ntext\n", ("command", "text")),
    ],
)
def test_a_phrase_keeps_its_own_punctuation(text, phrases, capsys):
    assert (options_of(text).phrases, capsys.readouterr().err) == (phrases, "")


def test_commas_on_every_line_are_pointed_out(capsys):
    assert options_of("yes, please\nno, thanks\n").phrases == ("yes, please", "no, thanks")
    assert "each line is read as one phrase" in capsys.readouterr().err


def test_a_grammar_is_taken_as_one():
    assert (options_of(GRAMMAR).grammar, options_of(GRAMMAR).phrases) == (GRAMMAR, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("left, right, stop\n", "one phrase or 3"),
        ("left;right\n", "one phrase or 2"),
        ("left,port\nright,starboard\n", "line 1: this looks like a table"),
        ("stop\n1\tleft\n", "line 2: this looks like a table"),
        ("['left', 'right']", "not valid JSON"),
        ('// saved today\n["left", "right"]', "not valid JSON"),
        ('["left", 7]', "a list of texts"),
        ('{"left": "port"}', "a list of texts"),
        ('phrase,id\n"left,1\nright,2\n', "line 2: a quote is never closed"),
        ("[]", "is empty"),
        ("public <c> = left;", "--grammar"),
        ("left | right\n", "--grammar"),
        ('<?xml version="1.0"?>\n<grammar/>', "JSGF"),
    ],
)
@pytest.mark.parametrize("command", ["recognize a.wav --phrases-file", "record takes --speaker ada --words-file"])
def test_an_unclear_file_is_refused_with_its_cause(stentor, command, text, cause):
    Path("phrases").write_text(text)
    stentor(*command.split(), "phrases").fails_with(cause)


def test_a_files_name_is_not_taken_for_a_phrase(stentor):
    Path("phrases.txt").write_text("left")
    stentor("recognize", "a.wav", "--phrases", "phrases.txt").fails_with("--phrases-file")
