import numpy as np
import pytest

from tieng.emotion import rows


def clips(*counts):
    """Each clip's class and corpus, from each corpus's numbers of neutral and negative clips."""
    cells = np.repeat(np.arange(2 * len(counts)), np.ravel(counts))
    return cells % 2 == 1, cells // 2


def test_the_corpus_says_nothing_of_the_class():
    negative, corpus = clips((900, 100), (25, 400))
    weight = rows.clip_weights(negative, corpus)
    cells = np.bincount(2 * corpus + negative, weight) / len(negative)
    assert cells == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 6])


def test_a_corpus_of_one_class_weighs_little_and_is_no_fold():
    negative, corpus = clips((400, 400), (5000, 0), (400, 400))
    weight = rows.clip_weights(negative, corpus)
    assert weight[corpus == 1].sum() < 0.05 * weight.sum()
    assert weight[negative].sum() == pytest.approx(weight[~negative].sum())
    testable = rows.testable_corpora(negative, corpus).tolist()
    fold = rows.corpus_folds(testable, corpus, np.arange(len(corpus)) % 6, 6)
    assert [set(fold[corpus == number]) for number in range(3)] == [{0}, {0, 1}, {1}]


def test_a_folder_for_each_class_weighs_as_one_corpus_does():
    negative, corpus = clips((30, 0), (0, 90))
    assert rows.clip_weights(negative, corpus) == pytest.approx(rows.clip_weights(negative, 0 * corpus))
