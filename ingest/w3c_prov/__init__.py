"""W3C PROV: PROV-JSON and PROV-JSONLD from whatever carries JSON, and PROV-N, PROV-XML and PROV-O from files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from provhouse.errors import InputError
from provhouse.formats.decompress import CHUNK_BYTES, check_whole, unpack
from provhouse.sources import Reading, Rejected, Source, Yielded

from ..json_files import named_encoding

_ELEMENTS = ("entity", "activity", "agent", "bundle", "used", "wasGeneratedBy", "wasDerivedFrom", "hadMember")
_HEAD_BYTES = 2**16
_NAMESPACE = b"://www.w3.org/ns/prov#"
_EXPANDED_JSON_LD = re.compile(rb'\s*\[\s*\{\s*"(?:@id|@type|@graph|https?://[^"]*)"\s*:')
"""An array of nodes, which is one document and not a list of them."""
_PROV_N = re.compile(rb"(?:\s|//[^\n]*+|/\*.*?\*/)*+document\s+(?:prefix|default|bundle|endDocument|/[/*]|\w+\()", re.S)
_XML = re.compile(rb"\s*<(?:\?xml|!|[\w.:-]+\s+[\w:]+\s*=)")
_RDF = re.compile(rb"(?:\s|#[^\n]*+)*+(?:@?prefix|@?base|<|_:)", re.I)


class W3cProv(Source):
    """Reads W3C PROV. A document is held whole in memory, so it may be no larger than `limits.event_bytes`."""

    priority = 60

    def recognises(self, document: Mapping[str, Any]) -> bool:
        """Whether the document has PROV-JSON's sections, or a JSON-LD context that mentions PROV."""
        if "@context" in document:
            return "prov" in str(document["@context"])
        if "@graph" in document:
            return _NAMESPACE.decode() in str(document["@graph"])
        return any(isinstance(document.get(name), dict) for name in ("prefix", *_ELEMENTS))

    def convert(self, document: Mapping[str, Any], reading: Reading) -> Iterable[Yielded]:
        """The document's records, and a rejection for each statement that cannot be read."""
        from . import mapping, notations

        parsed, rejected = notations.from_json(document)
        return [*rejected, *mapping.records(parsed, reading.settings.zone)]

    def claims(self, location: str) -> bool:
        """Whether the file starts as PROV-N, PROV-XML, or PROV-O in RDF/XML, Turtle or expanded JSON-LD does."""
        return os.path.isfile(location) and _notation(location) is not None

    def read(self, location: str, reading: Reading) -> Iterable[Yielded]:
        """The file's records, and a rejection for each statement, or the whole file, that cannot be read."""
        from . import mapping, notations

        origin = os.path.abspath(location)
        encoding = named_encoding(reading)
        limit = reading.settings.limits.event_bytes
        try:
            data = _start_of(location, limit, encoding)
            check_whole("the document's size in bytes", len(data), os.path.getsize(location), limit, "event_bytes")
            parsed, rejected = notations.from_text(data, _notation(location) or "PROV-N", is_recoded=bool(encoding))
            found = [*rejected, *mapping.records(parsed, reading.settings.zone)]
        except InputError as error:
            found = [Rejected(origin, "the whole file", str(error))]
        return [replace(each, origin=origin) if isinstance(each, Rejected) else each for each in found]


def _start_of(path: str, size: int, encoding: str | None = None) -> bytes:
    """More than `size` bytes of UTF-8, if the file has them."""
    data = bytearray()
    with open(path, "rb") as file:
        chunks: Iterator[bytes] = unpack(iter(partial(file.read, min(size + 1, CHUNK_BYTES)), b""), encoding=encoding)
        for chunk in chunks:
            data += chunk
            if len(data) > size:
                break
    return bytes(data)


def _notation(path: str) -> str | None:
    try:
        head = _start_of(path, _HEAD_BYTES)[:_HEAD_BYTES]
    except (InputError, OSError):
        return None
    if _PROV_N.match(head):
        return "PROV-N"
    if _NAMESPACE not in head:
        return None
    if _EXPANDED_JSON_LD.match(head):
        return "JSON-LD"
    if _XML.match(head):
        return "RDF/XML" if re.search(rb"<\w+:RDF\s", head) else "PROV-XML"
    return "Turtle" if _RDF.match(head) else None
