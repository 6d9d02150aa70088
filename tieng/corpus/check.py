"""Turns what a corpus states into utterances, or into the reasons that they cannot be used."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from tieng.audio.load import AudioError, AudioInfo, probe_audio
from tieng.audio.names import utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.corpus.manifest import Utterance
from tieng.corpus.roles import Role
from tieng.text.lines import encoding_fault
from tieng.text.normalize import normalize

OVERSHOOT_SECONDS = 0.5  # how far a segment may run past the end of its recording, as in Kaldi
MAX_TRANSCRIPT_CHARACTERS = 2_000_000  # a day of speech


def check_entries(shard: tuple[Sequence[Entry], Role]) -> list[tuple[Entry, Utterance | str]]:
    entries, role = shard

    @lru_cache(maxsize=1)
    def probe(audio: Path, decode: bool) -> AudioInfo | str:
        try:
            return probe_audio(audio, decode=decode)
        except AudioError as error:
            return f"unreadable audio: {error}"

    def check(entry: Entry) -> Utterance | str:
        if entry.fault or entry.audio is None:
            return entry.fault or NO_AUDIO
        if len(entry.text or "") > MAX_TRANSCRIPT_CHARACTERS:
            return f"transcript too long: over {MAX_TRANSCRIPT_CHARACTERS:,} characters"
        if fault := encoding_fault(entry.text or ""):
            return fault
        text = normalize(entry.text or "") or None
        if role not in ("test", "label") and not entry.emotion and (role == "emotion" or not text):
            return "no emotion label" if role == "emotion" else "no transcript"
        # Audio that serves only to train the recogniser is first decoded for its features.
        info = probe(entry.audio, role not in ("train", "label") or entry.emotion is not None)
        return info if isinstance(info, str) else _utterance(entry, entry.audio, text, info)

    return [(entry, check(entry)) for entry in entries]


def _utterance(entry: Entry, audio: Path, text: str | None, info: AudioInfo) -> Utterance | str:
    start, end = entry.span or (0.0, None)
    end = info.duration if end is None else end
    if not 0 <= start < min(end, info.duration) - 0.001 or end > info.duration + OVERSHOOT_SECONDS:
        return f"bad segment: {start:g} to {end:g} s of a recording of {info.duration:.2f} s"
    if entry.channel is not None and not 0 <= entry.channel < info.channels:
        return f"bad segment: channel {entry.channel} of a recording with {info.channels}"
    duration = min(end, info.duration) - start
    return Utterance(
        id=utterance_key(entry.name),
        name=entry.name,
        audio=audio,
        recording=info,
        start=start,
        duration=duration,
        channel=entry.channel,
        text=text,
        written=entry.text,
        emotion=entry.emotion,
        speaker=entry.speaker,
        source=entry.source,
    )
