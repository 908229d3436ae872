import itertools
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save

from stentor.engine.errors import GrammarError, LimitError, ModelError
from stentor.engine.text import normalization
from stentor.engine.text.lexicon import MAX_PRONUNCIATIONS, PHONES, Dictionary, Lexicon, parse_arpabet
from stentor.engine.text.normalization import word_key
from stentor.models.recipe.words.lexicon import error_rates, read_cmudict, train_letter_to_sound


@pytest.fixture(scope="module")
def cmudict():
    return read_cmudict()


def sample(cmudict, first, step):
    return {word: cmudict[word] for word in list(cmudict)[first::step] if word.isalpha()}


@pytest.fixture(scope="module")
def lexicon(cmudict):
    """The whole dictionary, with guesses learnt from a tenth of it, after a round trip through a file."""
    built = Lexicon(Dictionary.of(cmudict), train_letter_to_sound(sample(cmudict, 0, 10)))
    return Lexicon.from_tensors(load(save(built.to_tensors())))


def sayings(cmudict, words):
    return {sum(parts, ()) for parts in itertools.product(*(cmudict[word] for word in words.split()))}


def test_the_dictionary_holds_every_word_and_no_other(lexicon, cmudict):
    assert all(lexicon.dictionary.get(word) == variants for word, variants in cmudict.items())
    assert not any(word in lexicon.dictionary for word in ["", "!", "stopp", "zzzzz", "é", "~"])


@pytest.mark.parametrize(
    ("token", "wordings"),
    [
        ("GPS", "g. p. s."),
        ("US", "u. s. | us"),
        ("VOR", "v. o. r."),
        ("hdmi", "h. d. m. i."),
        ("F.B.I.", "f. b. i."),
        ("myGPS", "my g. p. s."),
        ("42", "forty two | four two"),
        ("0", "zero | oh"),
        ("105", "one hundred five | one hundred and five | a hundred and five | one oh five | one zero five"),
        ("911", "nine one one | nine eleven | nine hundred eleven"),
        ("1984", "nineteen eighty four | one nine eight four | one thousand nine hundred eighty four"),
        ("1,200,000", "one million two hundred thousand"),
        ("007", "zero zero seven | oh oh seven"),
        ("3.5", "three point five"),
        ("121.5", "one two one point five | one twenty one point five"),
        ("0.25", "zero point two five | point two five"),
        ("v1.2.3", "v. one point two point three"),
        ("-5", "minus five | negative five"),
        ("5-10", "five to ten"),
        ("555-0123", "five five five zero one two three | five five five oh one two three"),
        ("1st", "first"),
        ("22nd", "twenty second"),
        ("40th", "fortieth"),
        ("80s", "eighties"),
        ("A-10", "a. ten"),
        ("27L", "two seven left | twenty seven left | twenty seven l."),
        ("50%", "fifty percent"),
        ("3:05pm", "three oh five p. m."),
        ("7:00", "seven o'clock | seven"),
        ("10am", "ten a. m."),
        ("$3.50", "three dollars and fifty cents | three fifty"),
        ("$1.5M", "one point five million dollars"),
        ("3/4", "three quarters"),
        ("1½", "one and a half"),
        ("24/7", "twenty four seven"),
        ("20°C", "twenty degrees celsius | twenty degrees"),
        ("5kg", "five kilograms"),
        ("km/h", "kilometers per hour"),
        ("VIII", "eight | the eighth"),
        ("&", "and"),
        ("R&D", "r. and d."),
        ("C++", "c. plus plus"),
        ("#1", "number one"),
        ("on/off", "on off"),
        ("example.com", "example dot com"),
    ],
)
def test_typed_forms_are_said_as_people_say_them(lexicon, cmudict, token, wordings):
    for words in wordings.split("|"):
        assert sayings(cmudict, words) & set(lexicon.phones(token)), words


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("STOP", "stop"),
        ("NASA", "nasa"),
        ("Stop!", "stop"),
        ("(“stop”)…", "stop"),
        ("'hello'", "hello"),
        ("\ufeffsto\u00adp", "stop"),
        ("don\u2019t", "don't"),
        ("'cause", "'cause"),
        ("café", "cafe"),
        ("cafe\u0301", "cafe"),
        ("Strauß", "strauss"),
        ("x\u2011ray", "x-ray"),
        ("nav-mode", "nav mode"),
        ("nav_mode", "nav mode"),
        ("stop —", "stop"),
        ("us", "us"),
    ],
)
def test_decoration_changes_nothing(lexicon, cmudict, token, words):
    assert set(lexicon.phones(token)) == sayings(cmudict, words)


@pytest.mark.parametrize(
    ("token", "phones"),
    [("nav's", "N AE V Z"), ("strafe's", "S T R EY F S"), ("freeze's", "F R IY Z IH Z"), ("PDFs", "P IY D IY EH F S")],
)
def test_an_ending_sounds_as_its_stem_asks(lexicon, token, phones):
    assert parse_arpabet(phones) in lexicon.phones(token)


def test_tokens_stay_as_typed(lexicon):
    assert normalization.tokens(" Turn  LEFT, 3.5° ") == ["Turn", "LEFT,", "3.5°"]
    assert normalization.tokens("« stop » - R & D ?") == ["« stop » -", "R", "&", "D ?"]
    assert word_key("« Café! »") == word_key("café") != word_key("cafe")
    assert word_key("Don\u2019t  go.") == word_key("don't go")


@pytest.mark.parametrize("token", ["你好", "стоп", "go😀", "?", "a^b"])
def test_an_unsayable_token_is_named(lexicon, token):
    with pytest.raises(GrammarError) as refusal:
        lexicon.phones(token)
    assert token in str(refusal.value)
    assert lexicon.phones(token, ["N OW"]) == lexicon.phones("no")


def test_an_endless_token_is_refused(lexicon):
    with pytest.raises(LimitError, match="100 characters"):
        lexicon.phones("9" * 101)


def test_own_pronunciations_replace_the_dictionary(lexicon):
    said = lexicon.phones("nav", ["n aa1 v", "N AA V", "N EY V"])
    assert [" ".join(PHONES[phone] for phone in phones) for phones in said] == ["N AA V", "N EY V"]
    for text, cause in [("N AX V", "'nav' holds 'AX'"), ("NAEV", "'NAEV'"), ("N1", "'N1'"), (" ", "is empty")]:
        with pytest.raises(GrammarError, match=cause):
            lexicon.phones("nav", [text])


def test_guesses_for_words_that_were_not_learnt(lexicon, cmudict):
    rates = error_rates(lexicon.letter_to_sound, sample(cmudict, 5, 200))
    assert rates["phone error"] < 0.14
    assert rates["word error of all guesses"] < rates["word error"] < 0.55
    assert parse_arpabet("B L IH M P IH NG") in lexicon.phones("blimping")


@settings(max_examples=400)
@given(st.text(max_size=20) | st.text("0123456789aAsSxLthM.,:-/'$%°½ ", max_size=30))
def test_any_text_is_said_or_refused(lexicon, phrase):
    tokens = normalization.tokens(phrase)
    assert " ".join(tokens) == " ".join(phrase.split())
    for token in tokens:
        with suppress(GrammarError):
            ways = lexicon.phones(token)
            assert 0 < len(ways) <= MAX_PRONUNCIATIONS
            assert all(phones and max(phones) < len(PHONES) for phones in ways)


@pytest.mark.parametrize("name", ["dictionary", "graphones", "ngrams"])
def test_damaged_tensors_are_refused(lexicon, name):
    tensors = lexicon.to_tensors()
    for damaged in (tensors[name].astype(np.float32), np.full_like(tensors[name], 200), tensors[name][None]):
        with pytest.raises(ModelError):
            Lexicon.from_tensors(tensors | {name: damaged})
    del tensors[name]
    with pytest.raises(ModelError, match=name):
        Lexicon.from_tensors(tensors)


def test_letters_are_said_as_on_the_radio(lexicon):
    assert lexicon.phones("Kilo") == [parse_arpabet("K IH L OW"), parse_arpabet("K IY L OW")]
    assert lexicon.phones("A.") == [parse_arpabet("EY")]
