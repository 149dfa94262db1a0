"""Entries as MongoDB documents that can be queried, and that give back exactly the bytes that were hashed."""

from typing import Any

import bson
import msgspec
from bson.errors import InvalidDocument
from bson.raw_bson import RawBSONDocument

from provhouse.ledger.entries import Entry

_LARGEST_DOCUMENT = 15 * 2**20
_DEEPEST = 90
_DOLLAR = ord("$")
"""Looking for one byte is twenty times faster than for two."""

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=lambda value: int(value) if isinstance(value, int) else repr(value)).encode


def head(entry: Entry) -> dict[str, Any]:
    """The fields of an entry's document other than its structure and contents."""
    return {
        "_id": entry.position,
        "key": entry.key,
        "part": entry.part,
        "type": entry.type,
        "of": entry.of,
        "received": entry.received,
        "leaf": entry.leaf,
    }


def prepare(entry: Entry) -> None:
    """Encode the structure and contents as BSON ahead of time, outside the write lock."""
    entry.prepared = _body(entry)


def _body(entry: Entry) -> bytes:
    document = _value(b'{"structure":%b,"contents":[%b]}' % (entry.structure, b",".join(entry.contents)))
    if isinstance(document, str):
        document = {"structure": _value(entry.structure), "contents": list(map(_value, entry.contents))}
    try:
        return bson.encode(document)
    except (InvalidDocument, OverflowError):
        return bson.encode({**document, "contents": [each.decode() for each in entry.contents]})


def whole(entry: Entry) -> RawBSONDocument | None:
    """The entry as one document, or `None` if it is too large and needs `pieces`."""
    first = bson.encode(head(entry))
    second = entry.prepared or _body(entry)
    entry.prepared = None
    # A BSON document is its size in four bytes, its fields, and a zero.
    size = len(first) + len(second) - 5
    return RawBSONDocument(size.to_bytes(4, "little") + first[4:-1] + second[4:]) if size <= _LARGEST_DOCUMENT else None


def pieces(entry: Entry) -> list[bytes]:
    """The structure and contents of a large entry, cut into parts that each fit a document."""
    data = b"\n".join([entry.structure, *entry.contents])
    return [data[start : start + _LARGEST_DOCUMENT] for start in range(0, len(data), _LARGEST_DOCUMENT)]


def to_entry(document: Any, joined_pieces: bytes | None) -> Entry:
    """The entry in a document. It never raises for a tampered one: the edit shows, for `verify` to find."""
    field = document.get
    if joined_pieces is None:
        listed = field("contents")
        structure = _json(field("structure"))
        contents = [_json(each) for each in listed] if isinstance(listed, list) else [_json([listed])]
    else:
        structure, *contents = joined_pieces.split(b"\n")
    position = field("_id")
    key = field("key")
    part = field("part")
    type = field("type")
    is_ours = len(document) == (9 if joined_pieces is None else 8) and isinstance(position, int)
    leaf = field("leaf") if is_ours else b""
    return Entry(
        int(position), key, part, type, _plain(field("of")), _plain(field("received")), leaf, structure, contents
    )


def _plain(number: Any) -> Any:
    """The driver's 64-bit integers cannot be written as JSON. Any other type is left for `verify` to report."""
    return int(number) if isinstance(number, int) and not isinstance(number, bool) else number


def _value(data: bytes) -> Any:
    # Drivers read some keys that start with $ as references, and the server refuses deep documents.
    if _DOLLAR in data and b'"$' in data:
        return data.decode()
    value = _decode(data)
    too_deep = len(data) > 2 * _DEEPEST and data.count(b"{") + data.count(b"[") > _DEEPEST and _is_deep(value)
    return data.decode() if too_deep or _encode(value) != data else value


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for children in inside for child in children if isinstance(child, dict | list)]
    return bool(level)


def _json(value: Any) -> bytes:
    return value.encode() if type(value) is str else _encode(value)
