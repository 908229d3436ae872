"""Print each instruction in some recordings as a typed intent: python listen.py FILE..."""

import sys
from pathlib import Path

from stentor.engine import Recognizer
from stentor.models import load

GRAMMAR = Path(__file__).with_name("controller.jsgf")


def main(files: list[str]) -> None:
    recognizer = Recognizer(load("en"), grammar=GRAMMAR.read_text(encoding="utf-8"))
    for file in files:
        for utterance in recognizer.recognize(Path(file))["utterances"]:
            if utterance["intent"] is None:
                print("say again")
            else:
                print(utterance["intent"], utterance["values"])


if __name__ == "__main__":
    main(sys.argv[1:])
