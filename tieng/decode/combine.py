"""Several systems' files as one system's transcripts."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tieng.audio.names import has_audio_suffix, utterance_key
from tieng.decode.voting import Hypotheses, Voter, estimate_voter, fit_voter
from tieng.errors import TiengError
from tieng.formats.emotions import EMOTIONS
from tieng.formats.hypotheses import Answer, Vote, read_answers
from tieng.formats.nist import ctm_id
from tieng.score.matching import some
from tieng.text.syllable import ToneStyle, majority_style, restyle
from tieng.transcript import Segment, Transcript, Word

log = logging.getLogger(__name__)

type Answers = Sequence[Answer | None]  # of one recording, with an entry for each system
BARE_LABEL = 0.8  # the probability of an emotion that comes without one


def combine_files(paths: Sequence[Path], dev: Sequence[Path], needs: str) -> list[Transcript]:
    """`dev` is empty, or a reference and each system's output for it. `needs` is the format to be written."""
    recordings = _gather(paths)
    if needs == "ctm" and not any(
        word.span for each in recordings for words in mixed_words(each) for word in words or ()
    ):
        raise TiengError("a CTM needs word times, and no hypothesis has any; give one in ctm or json")
    if needs == "tsv" and not any(answer and answer.emotion for each in recordings for answer in each):
        raise TiengError("the 2025 TSV needs emotions, and no hypothesis has any; give one in tsv or json")
    voter, trust = (
        _fit(dev) if dev else (estimate_voter(list(map(mixed_words, recordings))), np.ones(len(paths)))
    )
    for path, weight in zip(paths, voter.weights[:, 0], strict=True):
        log.info("%s: weight %.2f", path, weight)
    if not dev and not all(voter.usual):
        guess = (
            "the first system's words stand"
            if len(paths) == 2
            else "related systems may outvote a better one"
        )
        log.warning("without --dev or confidences (ctm or json) nothing shows which is best, so %s", guess)
    best = int(voter.weights[:, 0].argmax())
    texts = (" ".join(word.text for word in mixed_words(each)[best] or ()) for each in recordings)
    style = majority_style(texts) or "hoà"
    results = [combine_answers(each, voter, trust, style) for each in recordings]
    if needs == "tsv" and (bare := [result.name for result in results if not result.emotion]):
        log.warning("no hypothesis has an emotion for %s, which are called neutral", some(bare))
        return [replace(result, emotion=result.emotion or "neutral") for result in results]
    return results


def combine_answers(
    answers: Answers, voter: Voter, trust: np.ndarray, style: ToneStyle = "hoà"
) -> Transcript:
    """`trust` is each system's weight for the emotion."""
    given = [answer for answer in answers if answer]
    channels: dict[int, Hypotheses]
    layouts = [set(answer.channels) for answer in given if answer.channels]
    if layouts and all(layout != {1} for layout in layouts):  # every system read the channels apart
        channels = {
            channel: [
                None if not answer or answer.channels is None else answer.channels.get(channel, [])
                for answer in answers
            ]
            for channel in sorted(set().union(*layouts))
        }
    else:
        channels = {1: mixed_words(answers)}
    segments = [
        Segment(channel, words[0].start, words[-1].end, words)
        for channel, hypotheses in channels.items()
        if (words := tuple(_timed(voter.combine(hypotheses), style)))
    ]
    name = max((answer.name for answer in given), key=has_audio_suffix)
    duration = max(*(answer.duration for answer in given), *(segment.end for segment in segments), 0.0)
    return Transcript(name, duration, tuple(segments), *_emotion(answers, trust))


def _gather(paths: Sequence[Path]) -> list[Answers]:
    """By recording. A CTM spells names in ASCII, so they may have to be compared that way."""
    files = list(map(read_answers, paths))
    exact = [{utterance_key(answer.name) for answer in answers} for answers in files]
    folded = [{ctm_id(answer.name) for answer in answers} for answers in files]
    key = (
        ctm_id
        if len(set().union(*folded)) < len(set().union(*exact))
        and list(map(len, exact)) == list(map(len, folded))
        else utterance_key
    )
    recordings: dict[str, list[Answer | None]] = {}
    for system, (path, answers) in enumerate(zip(paths, files, strict=True)):
        if system and recordings.keys().isdisjoint(key(answer.name) for answer in answers):
            raise TiengError(f"{path} and {paths[0]} have no names in common; give results for one test set")
        for answer in answers:
            entries = recordings.setdefault(key(answer.name), [None] * len(paths))
            if entries[system]:
                raise TiengError(f"{path}: duplicate name '{answer.name}'; remove or rename one")
            entries[system] = answer
    for system, path in enumerate(paths):
        if missing := [name for name, entries in recordings.items() if not entries[system]]:
            log.warning("%s lacks %s, so it has no vote there", path, some(missing))
    return list(recordings.values())


def mixed_words(answers: Answers) -> Hypotheses:
    """Each system's words, with its channels as one."""

    def words(channels: dict[int, list[Vote]]) -> list[Vote]:
        joined = [word for channel in channels.values() for word in channel]
        return sorted(joined, key=lambda word: word.span or (0, 0)) if len(channels) > 1 else joined

    return [words(answer.channels) if answer and answer.channels is not None else None for answer in answers]


def _fit(dev: Sequence[Path]) -> tuple[Voter, np.ndarray]:
    known = [(each[0], each[1:]) for each in _gather(dev) if each[0] and any(each[1:])]
    written = [
        (words, mixed_words(answers)) for right, answers in known if (words := mixed_words([right])[0])
    ]
    if not written:
        raise TiengError(f"{dev[0]} has no transcripts for the files that follow it")
    voter = fit_voter([each for _, each in written], [words for words, _ in written])
    trust = []
    for system in range(len(dev) - 1):
        pairs = ((right.emotion, answers[system]) for right, answers in known if right.emotion in EMOTIONS)
        marks = [answer.emotion == emotion for emotion, answer in pairs if answer and answer.emotion]
        # The log odds of being right, from a prior of 3 in 4.
        trust.append(max(np.log((sum(marks) + 3) / (len(marks) - sum(marks) + 1)), 0.01))
    return voter, np.array(trust)


def _timed(votes: Sequence[Vote], style: ToneStyle) -> Iterator[Word]:
    """The times come from several systems, so they are put in order. A word that has none takes no time."""
    reached = 0.0
    for vote in votes:
        start, end = vote.span or (reached, reached)
        start = max(start, reached)
        reached = max(end, start)
        yield Word(restyle(vote.text, style), start, reached, vote.confidence or 0.0)


def _emotion(answers: Answers, trust: np.ndarray) -> tuple[str | None, float | None]:
    chances = {}
    for system, answer in enumerate(answers):
        if answer and answer.emotion in EMOTIONS:
            is_negative, chance = answer.emotion == "negative", answer.negative_probability
            if chance is None:
                chance = BARE_LABEL if is_negative else 1 - BARE_LABEL
            # A classifier's threshold need not be a half, so its label says on which side the vote falls.
            chances[system] = max(chance, 0.51) if is_negative else min(chance, 0.49)
    if not chances:
        return None, None
    weights = trust[list(chances)] * (1 - 1e-6 * np.arange(len(chances)))  # of equals the first wins
    chance = float(np.average(list(chances.values()), weights=weights))
    return "negative" if chance > 0.5 else "neutral", round(chance, 4)
