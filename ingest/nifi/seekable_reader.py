"""The bytes of an event file by their offset before compression, whether or not it is gzipped."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from typing import IO, NamedTuple

_GZIP = b"\x1f\x8b\x08"
_READ_BYTES = 2**15
_KEPT_BYTES = 2**12
"""Those just before the last read stay at hand, since a cursor's checksum is made of them."""
_HELD_BYTES = 2**22
"""A gzip member is held back until its checksum is seen, unless it is larger than any that NiFi writes."""


class _Member(NamedTuple):
    plain_offset: int
    packed_offset: int


class SeekableReader:
    """Random access to a file that may be a run of gzip members, as NiFi's compressed event files are.

    Unlike `Gunzip`, it can go back, and it leaves a damaged member out and carries on with the next.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.cut = False
        """The gzip data ends inside a member."""
        self.faults: dict[int, str] = {}
        """Gzip members that were left out, by their offset in the file."""
        self.position = 0
        """How far into the file reading has come."""
        self.gzipped = self._packed(0, len(_GZIP)) == _GZIP
        self._members = [_Member(0, 0)]
        """The gzip members met so far, in order. Reading can start again at any of them."""
        self._pieces = self._unpacked(0, 0)
        self._start = 0
        self._held = bytearray()

    def at(self, offset: int, size: int) -> bytes:
        """The `size` bytes at `offset`, or fewer at the end. Going far back unpacks a member again."""
        if not self.gzipped:
            return self._packed(offset, size)
        if offset < self._start:
            self._start, packed = self._members[
                bisect_right(self._members, offset, key=lambda each: each.plain_offset) - 1
            ]
            self._pieces = self._unpacked(self._start, packed)
            self._held = bytearray()
        while True:
            passed = min(max(offset - _KEPT_BYTES - self._start, 0), len(self._held))
            del self._held[:passed]
            self._start += passed
            at = offset - self._start
            if len(self._held) >= at + size or (piece := next(self._pieces, None)) is None:
                return bytes(self._held[at : at + size])
            self._held += piece

    def _packed(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(size)
        self.position = offset + len(data) if data else self.position
        return data

    def _unpacked(self, plain: int, packed: int | None) -> Iterator[bytearray]:
        while packed is not None and self._packed(packed, 1):
            if packed > self._members[-1].packed_offset:
                self._members.append(_Member(plain, packed))
            member = zlib.decompressobj(wbits=31)
            at = packed
            held = bytearray()
            try:
                while not member.eof and (chunk := member.unconsumed_tail or self._packed(at, _READ_BYTES)):
                    at += 0 if member.unconsumed_tail else len(chunk)
                    held += member.decompress(chunk, _HELD_BYTES)
                    if len(held) >= _HELD_BYTES:
                        yield held
                        plain = plain + len(held)
                        held = bytearray()
            except zlib.error as error:
                if self._packed(packed, _READ_BYTES).strip(b"\0"):
                    self.faults[packed] = str(error).rpartition(": ")[2]
                packed = self._next_member(packed + 1)
                continue
            if not member.eof and (later := self._next_member(packed + 1)) is not None and self._is_whole(later):
                self.faults[packed] = "it runs into the next block"
                packed = later
                continue
            yield held
            self.cut = not member.eof
            plain = plain + len(held)
            packed = at - len(member.unused_data) if member.eof else None

    def _is_whole(self, packed: int) -> bool:
        member = zlib.decompressobj(wbits=31)
        try:
            member.decompress(self._packed(packed, _HELD_BYTES), _HELD_BYTES)
        except zlib.error:
            return False
        return member.eof

    def _next_member(self, at: int) -> int | None:
        while len(chunk := self._packed(at, _READ_BYTES)) >= len(_GZIP):
            if (found := chunk.find(_GZIP)) >= 0:
                return at + found
            at += len(chunk) - len(_GZIP) + 1
        return None
