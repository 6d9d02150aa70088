"""The tokens that the recogniser emits: parts of Vietnamese syllables, or SentencePiece units."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tieng.errors import TiengError
from tieng.text.lines import read_lines
from tieng.text.syllable import ToneStyle, all_syllables, restyle, split_syllable

WORD_START = "▁"
TOKENS_FILE, BPE_FILE = "tokens.txt", "bpe.model"
# The first three units of every icefall model.
RESERVED = ("<blk>", "<sos/eos>", "<unk>")
TAG = re.compile(r"<.*>")
# icefall's token tables end with k2's disambiguation symbols, which the model has no output for.
DISAMBIGUATION = re.compile(r"#\d+")
VOWELS_OR_CONSONANTS = re.compile(r"[bcdđfghjklmnpqrstvwxz]+|[^bcdđfghjklmnpqrstvwxz]+")
STYLE_PROBE = ("hoà", "hoá", "khoẻ", "thuỷ", "toà", "khoá", "hoạ", "tuỳ", "uỷ", "thoả")


class Units:
    """A token table. Text goes in and comes out in lower case, whatever the table's case."""

    def __init__(self, tokens: Sequence[str], bpe: bytes | None = None) -> None:
        self.tokens, self.bpe = tuple(tokens), bpe
        self.pieces = tuple("" if TAG.fullmatch(token) else token.lower() for token in tokens)
        self.tags = [index for index, piece in enumerate(self.pieces) if index and not piece]
        self._ids = {piece: index for index, piece in enumerate(self.pieces) if piece}
        self._spellings: dict[str, tuple[int, ...] | None] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Units, (self.tokens, self.bpe)

    @classmethod
    def load(cls, folder: Path) -> "Units":
        return cls.read(folder / TOKENS_FILE, folder / BPE_FILE if (folder / BPE_FILE).exists() else None)

    @classmethod
    def read(cls, table: Path | None, bpe: Path | None) -> "Units":
        """From a SentencePiece model if there is one, else from `token id` lines."""
        if bpe is not None:
            try:
                return cls.from_bpe(bpe.read_bytes())
            except RuntimeError:
                raise TiengError(f"{bpe} is not a SentencePiece model; fetch or copy it again") from None
        assert table is not None
        rows = [line.split() for line in read_lines(table) if line.strip()]
        numbered = {row[-1]: row[0] for row in rows if len(row) == 2}
        if not rows or set(numbered) != set(map(str, range(len(rows)))):
            raise TiengError(f"{table} is not a token table: it needs `token id` lines, with ids from 0")
        tokens = (unicodedata.normalize("NFC", numbered[str(index)]) for index in range(len(rows)))
        return cls([token for token in tokens if not DISAMBIGUATION.fullmatch(token)])

    @classmethod
    def from_bpe(cls, bpe: bytes) -> "Units":
        processor = _processor(bpe)
        return cls([processor.id_to_piece(index) for index in range(processor.get_piece_size())], bpe)

    def save(self, folder: Path) -> None:
        lines = (f"{token} {index}\n" for index, token in enumerate(self.tokens))
        (folder / TOKENS_FILE).write_text("".join(lines), encoding="utf-8")
        if self.bpe is not None:
            (folder / BPE_FILE).write_bytes(self.bpe)

    def spell(self, word: str) -> tuple[int, ...] | None:
        """A word's tokens, or None if it has a letter that the table lacks."""
        if word not in self._spellings:
            if self.bpe:  # the other tone placement may avoid a letter that the table lacks
                found = (self._spell_bpe(word, style) for style in (self._style, "hoà", "hòa"))
                self._spellings[word] = next(filter(None, found), None)
            else:
                self._spellings[word] = self._spell_parts(word)
        return self._spellings[word]

    def encode(self, text: str) -> list[int]:
        return [token for word in text.split() for token in self.nearest_spelling(word)]

    def nearest_spelling(self, word: str) -> tuple[int, ...]:
        """A letter that the table lacks loses its marks, or else is left out. It never becomes <unk>."""
        if tokens := self.spell(word):
            return tokens
        letters = (
            next(
                (form for form in (letter, unicodedata.normalize("NFD", letter)[0]) if form in self._ids), ""
            )
            for letter in word
        )
        return (self.spell(plain) if (plain := "".join(letters)) else None) or ()

    def steps(self, word: str) -> Iterator[tuple[str, int]]:
        """Each token of a word, after the letters that come before it."""
        begun = ""
        for token in self.nearest_spelling(word):
            yield begun, token
            begun += self.pieces[token].removeprefix(WORD_START)

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def decode(self, tokens: Iterable[int]) -> list[str]:
        words = "".join(self.pieces[token] for token in tokens).replace(WORD_START, " ").split()
        return [restyle(word, "hoà") for word in words]

    def _spell_parts(self, word: str) -> tuple[int, ...] | None:
        """The onset, then the rhyme with its tone; a rarer rhyme goes as its vowels and its coda."""
        syllable = split_syllable(word)
        if syllable is None:
            parts = [WORD_START + word]
        else:
            rhyme = word[len(syllable.onset) :]
            rest = [rhyme] if rhyme in self._ids else VOWELS_OR_CONSONANTS.findall(rhyme)
            parts = [WORD_START + syllable.onset, *rest]
        tokens = []
        for part in parts:
            while part:
                size = next((size for size in range(len(part), 0, -1) if part[:size] in self._ids), None)
                if size is None:
                    return None
                tokens.append(self._ids[part[:size]])
                part = part[size:]
        return tuple(tokens)

    def _spell_bpe(self, word: str, style: ToneStyle) -> tuple[int, ...] | None:
        word = restyle(word, style)
        tokens = self._sentencepiece.encode(word.upper() if self._upper_case else word)
        return tuple(tokens) if all(self.pieces[token] for token in tokens) else None

    @cached_property
    def _sentencepiece(self) -> Any:
        return _processor(self.bpe)

    @cached_property
    def _upper_case(self) -> bool:
        return sum(map(str.isupper, self.tokens)) > sum(map(str.islower, self.tokens))

    @cached_property
    def _style(self) -> ToneStyle:
        """The tone placement that these units were learned on, which is the one they spell shortest."""
        styles: tuple[ToneStyle, ...] = ("hoà", "hòa")
        return min(styles, key=lambda style: sum(len(self._spell_bpe(w, style) or w) for w in STYLE_PROBE))


def syllable_units(words: Counter[str], size: int) -> Units:
    """Every onset and letter, so that any word can be spelled, then the commonest rhymes up to `size`."""
    syllables = [syllable for syllable in map(split_syllable, all_syllables()) if syllable]
    letters = set("".join(all_syllables()) + "fjwz")
    onsets = {WORD_START + onset for onset in {syllable.onset for syllable in syllables} | set("fjwz")}
    tokens = [*RESERVED, *sorted(onsets), *sorted(letters | {"ch", "ng", "nh"})]
    rhymes: Counter[str] = Counter()
    for word, count in sorted(words.items()):
        if (syllable := split_syllable(word)) and (rhyme := word[len(syllable.onset) :]) not in tokens:
            rhymes[rhyme] += count
    return Units(tokens + [rhyme for rhyme, _ in rhymes.most_common(max(size - len(tokens), 0))])


def bpe_units(words: Counter[str], size: int) -> Units:
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(word for word, count in sorted(words.items()) for _ in range(count)),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        model_type="bpe",
        user_defined_symbols=list(RESERVED[:2]),
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return Units.from_bpe(model.getvalue())


def _processor(bpe: bytes | None) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=bpe)
