"""What is kept, given the words that were heard."""

import random
from dataclasses import replace

import pytest

from tieng.formats.subtitles import read_subtitle_text
from tieng.labelling.check import compare_words
from tieng.labelling.segments import align_recording, pseudo_label
from tieng.lm.script import BiasedLm, Script
from tieng.text.syllable import all_syllables
from tieng.transcript import Word

SENTENCE = "hôm nay trời đẹp nên chúng tôi đi bộ ra bờ hồ ngắm cảnh"


def timed(words, pause_every=10):
    return [
        Word(word, (start := at * 0.3 + at // pause_every), start + 0.3, 0.95)
        for at, word in enumerate(words)
    ]


def check(heard, text):
    verdict = compare_words(heard.split(), Script(text.split()))
    return verdict.fault or " ".join(verdict.words)


def test_a_transcript_stands_over_a_few_errors_of_the_recogniser():
    assert check(SENTENCE.replace("đẹp", "đẹt").replace(" ra", ""), SENTENCE) == SENTENCE


@pytest.mark.parametrize(
    "text", ["giá vàng tăng mạnh vào sáng thứ hai", SENTENCE[:-16], SENTENCE + " rồi mới về nhà"]
)
def test_a_wrong_transcript_is_left_out_with_the_reason(text):
    assert check(SENTENCE, text).startswith("transcript does not match: heard 'hôm nay")


@pytest.mark.parametrize(
    ("written", "said", "kept"),
    [
        ("hai nghìn không trăm hai mươi bốn", "hai không hai tư", "hai không hai tư"),
        ("một nghìn một trăm linh năm", "một ngàn một trăm lẻ năm", "một ngàn một trăm lẻ năm"),
        ("ba năm", "ba lăm", "ba năm"),
        ("ba nghìn", "ba", "ba nghìn"),
        ("ba mươi ba", "bảy mươi ba", "ba mươi ba"),  # another number is the recogniser's error
    ],
)
def test_a_number_is_written_as_it_was_read(written, said, kept):
    frame = "họ đã bán được {} chiếc xe trong thành phố"
    assert check(frame.format(said), frame.format(written)) == frame.format(kept)


@pytest.mark.parametrize("seed", range(5))
def test_alignment_skips_unread_text_and_unwritten_speech(seed):
    rng = random.Random(seed)
    sentences = [rng.choices(all_syllables(), k=10) for _ in range(60)]
    said, written = (
        [sentence for number, sentence in enumerate(sentences) if number % 7 != left] for left in (2, 5)
    )
    written[10:30], written[30:50] = written[30:50], written[10:30]  # two chapters in the other order
    truth = timed(sum(said, []))
    heard = [Word("ừ" if rng.random() < 0.1 else w.text, w.start, w.end, 0.9) for w in truth]
    found = list(align_recording(heard, Script(sum(written, [])), truth[-1].end, 30))
    kept = [item for item in found if not item.reason]
    for item in kept:
        inside = [word.text for word in truth if item.start <= (word.start + word.end) / 2 <= item.end]
        assert item.text.split() == inside and item.end - item.start <= 15
    assert sum(len(item.text.split()) for item in kept) >= 0.9 * 10 * sum(one in written for one in said)
    assert {item.reason.partition(":")[0] for item in found if item.reason} == {
        "speech not in the text",
        "text not spoken",
    }


def test_speech_without_a_pause_is_cut_into_segments_that_fit():
    words = timed(random.Random(0).choices(all_syllables(), k=300), 1000)
    script, end = Script([word.text for word in words]), words[-1].end
    for found, longest in (
        (list(pseudo_label(words, end)), 15),
        (list(align_recording(words, script, end, 6)), 6),
    ):
        assert " ".join(item.text for item in found).split() == script.words
        assert all(0 < item.end - item.start <= longest for item in found)


def test_without_a_text_only_runs_of_sure_words_are_kept():
    chances = [0.9] * 5 + [0.2, 0.9, 0.9, 0.3] + [0.8] * 4
    words = [
        replace(word, confidence=chance)
        for word, chance in zip(timed(SENTENCE.split()[:13], 99), chances, strict=True)
    ]
    assert [item.text or item.reason for item in pseudo_label(words, 4)] == [
        "hôm nay trời đẹp nên",
        "unsure: heard 'chúng tôi đi bộ'",
        "ra bờ hồ ngắm",
    ]


def test_the_biased_lm_expects_the_next_word_in_any_spelling(starter):
    lm = BiasedLm(starter.decoder.lm)
    _, state = lm.score(lm.start_of(Script(["ba", "nghìn", "hoà", "kỹ"])), "ba")
    scores = {word: lm.score(state, word)[0] for word in ("nghìn", "ngàn", "hòa", "người")}
    assert min(scores["nghìn"], scores["ngàn"]) > -0.1 > scores["hòa"] > scores["người"]


def test_subtitles_give_their_words_once(write):
    srt = write("a.srt", "1", "00:00:01,000 --> 00:00:02,000", "<i>Xin chào</i>", "- 2", "", "2")
    srt.write_text(srt.read_text() + "00:00:03,000 --> 00:00:04,000\r\n{\\an8}các bạn\r\n")
    cue = "00:01.000 --> 00:02.000 align:start"
    vtt = write(
        "a.vtt", "WEBVTT", "", "NOTE x", "", cue, "Xin<00:01.500><c> chào</c>", "", cue, "Xin chào", "các bạn"
    )
    assert (read_subtitle_text(srt), read_subtitle_text(vtt)) == ("Xin chào 2 các bạn", "Xin chào các bạn")
