"""Damage that FFmpeg passes over in silence: WAV and Ogg files whose sizes do not add up."""

import os
import struct
from typing import BinaryIO

# What FFmpeg, SoX and arecord leave in a WAV's size field when they write to a pipe.
STREAMED_SIZES = (0, 0xFFFFFFFF, 0x7FFFF000, 0x80000000)
TRAILING_BYTES = 1024  # padding and small tags after the samples
MAX_CHUNKS = 1000
OGG_PAGE_BYTES = 65307  # the largest page
OGG_HEADER_BYTES = 27
CUT_OFF = "cut off"  # how a fault begins when all that is left of the file can be played


def is_wav(magic: bytes) -> bool:
    return magic[:4] + magic[8:12] == b"RIFFWAVE"


def framing_fault(file: BinaryIO) -> str | None:
    """What is wrong with the file's outer structure, if anything."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    magic = file.read(12)
    if not size:
        return "the file is empty"
    if is_wav(magic):
        return _wav_fault(file, size)
    return _ogg_fault(file, size) if magic.startswith(b"OggS") else None


def _wav_fault(file: BinaryIO, size: int) -> str | None:
    for _ in range(MAX_CHUNKS):
        header = file.read(8)
        if len(header) < 8:
            break
        name, stated = struct.unpack("<4sI", header)
        held = size - file.tell()
        if name == b"data":
            if stated in STREAMED_SIZES or 0 <= held - stated <= TRAILING_BYTES:
                return None
            if stated > held:
                return f"{CUT_OFF}: the header promises {stated} bytes of audio and the file holds {held}"
            file.seek(stated, os.SEEK_CUR)
            following = file.read(9).removeprefix(b"\0")
            if following.startswith(b"RIFF"):
                return "several WAV files are joined end to end; give them apart, or join them in an editor"
            if _starts_chunk(following, held - stated):
                return None
            return f"the header states {stated} bytes of audio but the file holds {held}"
        file.seek(stated + stated % 2, os.SEEK_CUR)
    return None  # FFmpeg refuses a file without a data chunk


def _starts_chunk(header: bytes, room: int) -> bool:
    named = header[:4].replace(b" ", b"").replace(b"_", b"").isalnum()
    return header.startswith(b"ID3") or (named and int.from_bytes(header[4:8], "little") <= room)


def _ogg_fault(file: BinaryIO, size: int) -> str | None:
    file.seek(max(0, size - OGG_PAGE_BYTES))
    tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) >= OGG_HEADER_BYTES:
        body = OGG_HEADER_BYTES + page[OGG_HEADER_BYTES - 1]
        if len(page) >= body + sum(page[OGG_HEADER_BYTES:body]):
            return None
    return f"{CUT_OFF} in the middle of an Ogg page"
