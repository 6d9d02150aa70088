"""What was heard as what: the commonest errors, and which part of the syllable went wrong."""

from collections import Counter

import numpy as np

from tieng.score.align import INSERTED, Alignment
from tieng.text.syllable import fold_spelling, split_syllable

PARTS = {
    "tone_only": "tone only",
    "onset_only": "onset only",
    "rhyme_only": "rhyme only",
    "several": "two or three parts",
    "spelling_only": "spelling only",
    "not_a_syllable": "foreign or not a syllable",
}
# The spelling of these onsets follows from the rhyme: cá for ké is an error of the rhyme alone.
SAME_ONSET = {"k": "c", "gh": "g", "ngh": "ng"}

Confusion = tuple[str | None, str | None, int]  # reference word, hypothesis word, count; None is a gap


def substitutions_by_part(alignment: Alignment) -> dict[str, int]:
    wrong = ~alignment.correct & (alignment.partners != INSERTED)
    ids: dict[str, int] = {}
    sounds = [[ids.setdefault(part, len(ids)) for part in _parts(word)] for word in alignment.vocabulary]
    table = np.array(sounds, dtype=int).reshape(-1, 3)  # (vocabulary, tone/onset/rhyme)
    said, heard = table[alignment.expected[wrong]], table[alignment.hypothesis.ids[wrong]]
    no_rhyme = ids.get("", -1)
    foreign = (said[:, 2] == no_rhyme) | (heard[:, 2] == no_rhyme)
    differs = (said != heard)[~foreign]
    parts_wrong = differs.sum(axis=1)
    counts = [*differs[parts_wrong == 1].sum(axis=0), (parts_wrong > 1).sum(), (parts_wrong == 0).sum()]
    return dict(zip(PARTS, map(int, [*counts, foreign.sum()]), strict=True))


def _parts(word: str) -> tuple[str, str, str]:
    """Tone, onset and rhyme by their sound; all empty for what is no syllable."""
    syllable = split_syllable(fold_spelling(word))
    if syllable is None:
        return "", "", ""
    onset, rhyme, tone = syllable
    if onset == "g" and rhyme.startswith("i"):  # gì and giếng begin like già, not like gà
        onset = "gi"
    if rhyme.startswith("yê"):  # yên rhymes with tiên
        rhyme = "i" + rhyme[1:]
    return tone, SAME_ONSET.get(onset, onset), rhyme


def commonest_errors(alignment: Alignment, limit: int) -> dict[str, list[Confusion]]:
    words: list[str | None] = [*alignment.vocabulary, None]  # INSERTED, being -1, finds the None
    heard, inserted = alignment.hypothesis.ids, alignment.partners == INSERTED
    substituted = ~alignment.correct & ~inserted
    deleted = np.delete(alignment.reference.ids, alignment.partners[~inserted])

    def commonest(said: np.ndarray, heard: np.ndarray) -> list[Confusion]:
        pairs = Counter(zip(said.tolist(), heard.tolist(), strict=True))
        return [(words[a], words[b], count) for (a, b), count in pairs.most_common(limit)]

    return {
        "substitutions": commonest(alignment.expected[substituted], heard[substituted]),
        "deletions": commonest(deleted, np.full_like(deleted, INSERTED)),
        "insertions": commonest(alignment.expected[inserted], heard[inserted]),
    }
