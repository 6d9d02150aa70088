import random

import pytest

from tieng.errors import TiengError
from tieng.score import align as module
from tieng.score.align import MAX_WORDS, ErrorCounts, align, correct_words, count_errors


def random_texts(rng, count, longest):
    """Few distinct words, so that ties abound."""
    words = ["ba", "bà", "đi", "về", "nhà"]
    return [rng.choices(words[: rng.randint(2, 5)], k=rng.randint(0, longest)) for _ in range(count)]


@pytest.mark.parametrize(("count", "longest"), [(3000, 14), (20, 300)])
def test_counts_equal_sclites(count, longest, write, sclite):
    rng = random.Random(count)
    sides = [random_texts(rng, count, longest) for _ in range(2)]
    files = [
        write(name, *(f"{' '.join(words)} (s-{index:05})" for index, words in enumerate(texts)))
        for name, texts in zip(("ref.trn", "hyp.trn"), sides, strict=True)
    ]
    assert align(*sides).counts[:, 1:].tolist() == sclite(*files)


@pytest.mark.parametrize("cells", [1, 200])
def test_stripes_and_bands_change_nothing(cells, monkeypatch):
    rng = random.Random(cells)
    said = random_texts(rng, 300, 50)
    heard = [words.copy() for words in said]
    for words in heard:
        for patch in random_texts(rng, rng.choice([0, 1, 2, 10]), 6):
            at = rng.randint(0, len(words))
            words[at : at + rng.randint(0, 6)] = patch
    whole = align(said, heard).partners.tolist()
    monkeypatch.setattr(module, "BATCH_CELLS", 1)
    monkeypatch.setattr(module, "STRIPE_CELLS", cells)
    assert align(said, heard).partners.tolist() == whole


def test_pairs_spell_out_both_sides_and_their_errors():
    rng = random.Random(0)
    said, heard = random_texts(rng, 200, 10), random_texts(rng, 200, 10)
    alignment = align(said, heard)
    for index, errors in enumerate(alignment.errors):
        pairs = list(alignment.pairs(index))
        assert [word for word, _ in pairs if word] == said[index]
        assert [word for _, word in pairs if word] == heard[index]
        assert sum(a != b for a, b in pairs) == errors


def test_counts_and_correct_words():
    said, heard = [["a", "b", "c"], ["d"], []], [["a", "x", "c", "y"], [], ["z"]]
    assert count_errors(said, heard) == ErrorCounts(4, 1, 1, 2)
    assert count_errors(said, heard).rate == 1
    assert correct_words(said, heard) == [[True, False, True, False], [], [False]]
    assert count_errors([], []).errors == 0


def test_a_long_recording():
    said = [str(number) for number in range(6500)]
    heard = ["x" if index % 10 == 0 else word for index, word in enumerate(said) if index % 10 != 5]
    assert count_errors([said], [heard]) == ErrorCounts(6500, 650, 650, 0)


def test_an_endless_utterance_is_refused():
    with pytest.raises(TiengError, match="STM"):
        align([["a"] * (MAX_WORDS + 1)], [["a"]])
