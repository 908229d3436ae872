import re


def test_the_demo_shows_each_thing_that_it_promises(stentor, data):
    ran = stentor("demo")
    introduction, phrases, rejection, grammar, keyword, _ = ran.out.split("\n\n")
    assert ran.status == 0
    assert "synthetic speech" in introduction
    assert re.findall(r"\d {2,}([a-z ]+) \d+% ", phrases) == [
        "turn left at the old bridge",
        "hold your present position",
    ]
    assert "(no match)" in rejection
    assert "slots: room=kitchen, level=fifty" in grammar
    assert "keywords: help" in keyword
    calm, strained = map(int, re.findall(r"(?<!sustained )stress +(\d+)%", keyword))
    assert calm < 50 < strained
    named = re.findall(r"stress +\d+% +(\w+)", ran.out)
    right = [name == truth for name, truth in zip(named, ["Ada", "Ben", "Ben", "Ada", "Ben", "Ben"], strict=True)]
    assert sum(right) == len(named) - named.count("unknown") > 0
    assert not data.exists()
