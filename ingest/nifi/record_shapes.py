"""Decodes records that have the shape of an earlier one, in a fraction of the time of the general decoder.

A processor writes record after record with the same attribute names and values of the same lengths. A *shape* is every
byte that steers decoding: lengths, counts, flags, choices and the keys of maps. If those bytes are the same, each value
stands at the same offset, and can be sliced out with no loop. As in `schema`, nothing from a file becomes source text.
"""

import struct
import sys
import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from .schema import FIXED, MANY, MARKER_BRANCHES, OPTIONAL, Field, java_text, union_tag

_LONGEST_RECORD = 2**14
_MOST_BYTES = 2**22
"""Of the records whose shapes are kept. Past that, all are forgotten, and those still in use are learnt again."""
_MOST_OF_A_LENGTH = 8
_MISSES_TO_LEARN = 8
"""Learning costs as much as decoding fifty records. So it waits for this many misses, doubled for each shape known."""
_FIXED_BYTE = b"\xff"
_ASCII_BYTE = b"\x80"
_FREE_BYTE = b"\0"


class _Shape(NamedTuple):
    """It fits a record whose bytes, read as one number, have these `bits` under the `mask`."""

    mask: int
    bits: int
    values: Callable[[bytes, str, int], tuple[Any, ...]]


class RecordShapes:
    """The shapes met so far under one schema. `wanted` is as for `schema.compile_decoder`."""

    def __init__(self, fields: tuple[Field, ...], wanted: tuple[str, ...]) -> None:
        self._fields = fields
        self._wanted = wanted
        self._by_length: dict[int, tuple[_Shape, ...]] = {}
        self._misses: Counter[int] = Counter()
        self._bytes = 0

    def decode(self, data: bytes, text: str, at: int, end: int) -> tuple[Any, ...] | None:
        """What the general decoder gives for the record from `at` to `end`, or `None` if its shape is not known."""
        if (shapes := self._by_length.get(end - at)) and end <= len(data):
            record = data[at:end]
            number = int.from_bytes(record)
            for mask, bits, values in shapes:
                if number & mask == bits:
                    return values(record, text[at:end], end)
        return None

    def note_miss(self, data: bytes, at: int, end: int) -> None:
        """Count a record that the general decoder has found sound, and now and then learn its shape."""
        length = end - at
        if length > _LONGEST_RECORD:
            return
        known = self._by_length.get(length, ())
        self._misses[length] += 1
        if self._misses[length] < _MISSES_TO_LEARN << len(known):
            return
        self._misses[length] = 0
        self._bytes += length
        if self._bytes > _MOST_BYTES:
            self._by_length = {}
            self._bytes = length
            known = ()
        shape = _ShapeTracer(data[at:end]).shape(self._fields, self._wanted)
        self._by_length[length] = (shape, *known[: _MOST_OF_A_LENGTH - 1])


class _ShapeTracer:
    """Walks one sound record, and writes an expression for each value in terms of its bytes `b` and their text `s`."""

    def __init__(self, record: bytes) -> None:
        self._record = record
        self._mask = bytearray()
        self._constants: dict[str, Any] = {"java_text": java_text, "UUID": uuid.UUID}
        self._number_codes: list[str] = []
        self._numbers_end = 0

    def shape(self, fields: tuple[Field, ...], wanted: tuple[str, ...]) -> _Shape:
        expressions: dict[str, str] = {}
        for field in fields:
            expressions.setdefault(field.name, self._field(field))
        unpack = self._constant(struct.Struct(">" + "".join(self._number_codes)).unpack_from)
        results = ", ".join(expressions.get(name, "None") for name in wanted)
        source = f"def values(b, s, end):\n n = {unpack}(b)\n return ({results}, end)"
        exec(compile(source, "<NiFi record shape>", "exec"), self._constants)
        mask = int.from_bytes(self._mask)
        return _Shape(mask, int.from_bytes(self._record) & mask, self._constants.pop("values"))

    def _field(self, field: Field) -> str:
        if field.repetition == MANY:
            return f"[{', '.join([self._value(field) for _ in range(self._steering_number(4))])}]"
        if field.repetition == OPTIONAL and not self._steering_number(1):
            return "None"
        return self._value(field)

    def _value(self, field: Field) -> str:
        if field.type in FIXED:
            return self._number(FIXED[field.type])
        if field.type == "COMPLEX":
            return f"({', '.join(map(self._field, field.fields))},)"
        if field.type == "MAP":
            key, value = field.fields
            pairs = [f"{self._key(key)}: {self._field(value)}" for _ in range(self._steering_number(4))]
            return f"{{{', '.join(pairs)}}}"
        if field.type == "UNION":
            return self._branch(field.fields)
        if field.type == "RAW_UUID":
            return f"str(UUID(bytes=b[{self._slice(16, _FREE_BYTE)}]))"
        length = self._text_length(field)
        if field.type == "BYTE_ARRAY":
            return f"s[{self._slice(length, _FREE_BYTE)}]"
        if self._record[len(self._mask) : len(self._mask) + length].isascii():
            return f"s[{self._slice(length, _ASCII_BYTE)}]"
        return f"java_text(s[{self._slice(length, _FREE_BYTE)}])"

    def _key(self, field: Field) -> str:
        key = self._take(self._text_length(field), _FIXED_BYTE)
        return self._constant(sys.intern(java_text(key.decode("latin-1"))))

    def _branch(self, branches: tuple[Field, ...]) -> str:
        at = len(self._mask)
        branch = next(each for each in reversed(branches) if self._record.startswith(union_tag(each), at))
        self._take(len(union_tag(branch)), _FIXED_BYTE)
        expression = self._field(branch)
        return self._constant(MARKER_BRANCHES[branch.name]) if branch.name in MARKER_BRANCHES else expression

    def _number(self, code: str) -> str:
        self._number_codes.append(f"{len(self._mask) - self._numbers_end}x{code}")
        self._take(struct.calcsize(f">{code}"), _FREE_BYTE)
        self._numbers_end = len(self._mask)
        return f"n[{len(self._number_codes) - 1}]"

    def _text_length(self, field: Field) -> int:
        return self._steering_number(2 if field.type == "STRING" else 4)

    def _steering_number(self, size: int) -> int:
        return int.from_bytes(self._take(size, _FIXED_BYTE))

    def _slice(self, size: int, mask: bytes) -> str:
        self._take(size, mask)
        return f"{len(self._mask) - size}:{len(self._mask)}"

    def _take(self, size: int, mask: bytes) -> bytes:
        start = len(self._mask)
        self._mask += mask * size
        return self._record[start : start + size]

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name
