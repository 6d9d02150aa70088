import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from tieng.decode.decoder import Decoder
from tieng.decode.forced import force
from tieng.decode.fusion import Fusion
from tieng.decode.hotwords import Hotwords
from tieng.decode.search import beam_search, greedy_search
from tieng.lm.query import LanguageModel
from tieng.model.options import SearchOptions
from tieng.text.units import Units

UNITS = Units(["<blk>", "<unk>", "▁b", "▁m", "a", "à"])
ARPA = """
\\data\\
ngram 1=6
ngram 2=1

\\1-grams:
-6\t<unk>\t0
-9\t<s>\t0
-1\t</s>\t0
-1\tba\t-0.5
-4\tbà\t0
-2\tmà\t0

\\2-grams:
-0.1\tba mà

\\end\\
"""


class TableHeads:
    """Logits are the encoder's output plus a row chosen by the last token."""

    context = 2

    def __init__(self, table):
        self.table = table.astype(np.float32)

    def predict(self, contexts):
        return self.table[contexts[:, -1]]

    def join(self, encoded, predicted):
        return encoded + predicted


@pytest.fixture
def lm(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    return LanguageModel(tmp_path / "lm.arpa")


def random_case(seed, lengths):
    rng = np.random.default_rng(seed)
    return TableHeads(rng.normal(size=(6, 6))), [2 * rng.normal(size=(n, 6)).astype("f4") for n in lengths]


def test_the_internal_lm_is_subtracted_for_each_token():
    heads, [encoded] = random_case(0, [3])
    plain, corrected = (
        {
            tuple(found.tokens): found.score
            for found in beam_search(heads, [encoded], [1], fusion, 999, 99, weight)[0]
        }
        for weight, fusion in (
            (0, Fusion(UNITS, None, None, SearchOptions())),
            (0.3, Fusion(UNITS, None, None, SearchOptions())),
        )
    )
    internal = heads.table - np.log(np.exp(heads.table[:, 1:]).sum(1, keepdims=True))
    for tokens, score in plain.items():
        expected = sum(internal[pair] for pair in itertools.pairwise((0, *tokens)))
        assert corrected[tokens] == pytest.approx(score - 0.3 * expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_forced_alignment_finds_the_best_of_all_paths(seed):
    (heads, [encoded]), tokens = random_case(seed, [7]), [2, 4, 3, 5, 3][:seed]

    def losses(times):
        rows = [encoded[at] + heads.table[[0, *tokens][sum(time < at for time in times)]] for at in range(7)]
        return [row.max() - row[tokens[times.index(at)] if at in times else 0] for at, row in enumerate(rows)]

    best = min(itertools.combinations(range(7), seed), key=lambda times: sum(losses(times)))
    emits, lost = force(heads, encoded, tokens)
    assert tuple(emits.nonzero()[0]) == best and lost == pytest.approx(losses(best), abs=1e-5)
    assert force(heads, encoded, [2] * 8) is None


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_gives_every_sequence_its_exact_score(seed, lm):
    heads, [encoded] = random_case(seed, [4])
    options, totals = SearchOptions(lm_weight=0.4, word_bonus=0.7), defaultdict(float)
    for path in itertools.product([0, 2, 3, 4, 5], repeat=4):
        chance, last = 1.0, 0
        for frame, token in zip(encoded, path, strict=True):
            weights = np.exp(frame + heads.table[last])
            chance, last = chance * weights[token] / (weights.sum() - weights[1]), token or last
        totals[tuple(filter(None, path))] += chance
    [found] = beam_search(heads, [encoded], UNITS.tags, Fusion(UNITS, lm, None, options), 1000, 99)
    scores = {tuple(hypothesis.tokens): hypothesis.score for hypothesis in found}
    assert scores.keys() == totals.keys()
    for tokens, chance in totals.items():
        words = UNITS.decode(tokens)
        expected = math.log(chance) + 0.4 * math.log(10) * sum(lm.sentence(words)) + 0.7 * len(words)
        assert scores[tokens] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", ["greedy", "beam", "rescore", "fusion"])
def test_an_utterance_does_not_depend_on_its_batch(method, lm):
    heads, encoded = random_case(0, [9, 1, 30, 9, 17])
    decoder = Decoder(heads, UNITS, SearchOptions(method, beam=3), lm)
    assert decoder.search(encoded) == [decoder.search([item])[0] for item in encoded]


def test_a_beam_of_one_is_greedy():
    heads, encoded = random_case(1, [20, 12])
    greedy, beam = (
        greedy_search(heads, encoded, UNITS.tags),
        Decoder(heads, UNITS, SearchOptions(beam=1)).search(encoded),
    )
    assert [(item.tokens, item.frames) for item in greedy] == [(item.tokens, item.frames) for item in beam]


def heard_as(decoder_options, *frames):
    encoded = np.full((len(frames), 6), -20, np.float32)
    for row, scores in zip(encoded, frames, strict=True):
        row[list(scores)] = list(scores.values())
    decoder = Decoder(TableHeads(np.zeros((6, 6))), UNITS, **decoder_options)
    return " ".join(UNITS.decode(decoder.search([encoded])[0].tokens))


def test_the_lm_and_hotwords_settle_a_doubt_but_not_a_certainty(lm):
    doubtful, options = ({2: 0}, {4: 0, 5: 0.5}, {3: 0}, {5: 0}), SearchOptions()
    assert heard_as({"options": options}, *doubtful) == "bà mà"
    assert heard_as({"options": options, "lm": lm}, *doubtful) == "ba mà"
    assert heard_as({"options": options, "rescore_lm": lm}, *doubtful) == "ba mà"
    assert (
        heard_as({"options": options, "lm": lm, "hotwords": Hotwords(["Bà Mà"], UNITS)}, *doubtful) == "bà mà"
    )
    # Half a hotword earns nothing, and a word that the LM has never seen is still possible.
    assert (
        heard_as({"options": options, "lm": lm, "hotwords": Hotwords(["bà ba"], UNITS)}, *doubtful) == "ba mà"
    )
    assert heard_as({"options": options, "lm": lm}, {3: 0}, {4: 0}, {4: 0}) == "maa"


def test_a_hotword_outside_the_units_is_reported(caplog):
    assert Hotwords(["ba", "", "Xa"], UNITS).unspellable == ["Xa"]
    assert "'Xa' cannot be spelled" in caplog.text
