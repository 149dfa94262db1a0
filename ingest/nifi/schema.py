"""NiFi's self-describing record schemas, compiled to Python functions.

A compiled decoder is several times faster than one that walks the schema for each record. Nothing from a file
becomes source text: names reach the function as values.
"""

import struct
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from provhouse.errors import InputError

ONE = "EXACTLY_ONE"
OPTIONAL = "ZERO_OR_ONE"
MANY = "ZERO_OR_MORE"
UNCHANGED = object()
RAN_OUT = (IndexError, struct.error)
"""What a decoder raises when the bytes end before the record does. It may also return an end past theirs."""

Decoder = Callable[[bytes, str, int], tuple[Any, ...]]
"""Takes bytes, the same as Latin-1 text, and a position. Gives each field's value, and then the end position."""

MARKER_BRANCHES = {"No Value": None, "Unchanged": UNCHANGED}
"""The branches of a union that stand for a value, whatever they hold."""
FIXED = {"BOOLEAN": "?", "INT": "i", "LONG": "q"}
"""The `struct` code of each type of fixed size."""
_MAX_LEVELS = 6
_MAX_FIELDS = 100
_count = struct.Struct(">I").unpack_from


class Field(NamedTuple):
    """A field of a record schema, with its subfields if it is a record, a map or a union."""

    name: str
    type: str
    repetition: str = ONE
    fields: tuple["Field", ...] = ()


def java_text(latin: str) -> str:
    """Decode UTF-8, or Java's modified form of it, from its bytes read as Latin-1."""
    data = latin.encode("latin-1")
    try:
        return data.decode()
    except UnicodeDecodeError:
        try:
            halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
        except UnicodeDecodeError:
            return data.decode(errors="replace")
        return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def read_utf(data: bytes, at: int) -> tuple[str, int]:
    """Read a string as Java's `writeUTF` writes it, and return it with its end. Raises `IndexError` if it is cut."""
    end = at + 2 + (data[at] << 8 | data[at + 1])
    if end > len(data):
        raise IndexError(end)
    return java_text(data[at + 2 : end].decode("latin-1")), end


def parse(data: bytes) -> tuple[Field, ...]:
    """Read the schema in a file's header. Raises `InputError` if it is damaged."""
    try:
        return _fields(data, 0, 0)[0]
    except (*RAN_OUT, KeyError) as error:
        raise InputError("its schema is damaged") from error


def _fields(data: bytes, at: int, level: int) -> tuple[tuple[Field, ...], int]:
    (count,) = _count(data, at)
    at = at + 4
    if count > _MAX_FIELDS or level > _MAX_LEVELS:
        raise InputError("its schema is damaged")
    fields = []
    for _ in range(count):
        (elements,) = _count(data, at)
        at = at + 4
        texts = {}
        subfields = tuple[Field, ...]()
        for _ in range(elements):
            key, at = read_utf(data, at)
            kind, at = read_utf(data, at)
            if kind == "SubFieldList":
                subfields, at = _fields(data, at, level + 1)
            elif kind == "String":
                texts[key], at = read_utf(data, at)
            else:
                at += {"Integer": 4, "Long": 8}[kind]
        fields.append(Field(texts["Field Name"], texts["Field Type"], texts["Repetition"], subfields))
    return tuple(fields), at


def compile_decoder(fields: tuple[Field, ...], wanted: tuple[str, ...] | None = None) -> Decoder:
    """Compile a decoder for records with these fields. Raises `InputError` for a type that it does not know.

    With `wanted`, the decoder gives those fields: the first of each name, or `None` where there is none.
    """
    writer = _DecoderSource()
    variables = writer.sequence(fields)
    by_name = {field.name: variable for field, variable in reversed(list(zip(fields, variables, strict=True)))}
    results = variables if wanted is None else [by_name.get(name, "None") for name in wanted]
    writer.line(f"return ({', '.join([*results, 'p'])},)")
    exec(compile("\n".join(writer.lines), "<NiFi record decoder>", "exec"), writer.values)
    decoder: Decoder = writer.values["decode"]
    return decoder


def union_tag(branch: Field) -> bytes:
    """The bytes by which a record chooses this branch of a union."""
    name = branch.name.encode()
    return (len(name) & 0xFFFF).to_bytes(2) + name


def _mended(pairs: dict[str, str | None]) -> dict[str, str | None]:
    return {
        key if key.isascii() else java_text(key): value if not value or value.isascii() else java_text(value)
        for key, value in pairs.items()
    }


def _refuse(problem: str, data: bytes, at: int) -> None:
    read_utf(data, at)
    raise InputError(problem)


class _DecoderSource:
    """Writes the source of `decode(b, s, p)`, whose arguments are the bytes, their Latin-1 text and the position.

    Lengths are read unsigned, so `p` only rises and every loop ends.
    """

    def __init__(self) -> None:
        self.lines = ["def decode(b, s, p):"]
        self.values: dict[str, Any] = {
            "count": _count,
            "java_text": java_text,
            "mended": _mended,
            "refuse": _refuse,
            "InputError": InputError,
            "UUID": uuid.UUID,
            "sixteen": struct.Struct("16s").unpack_from,
        }
        self._indent = 1
        self._variables = 0

    def line(self, text: str) -> None:
        self.lines.append(" " * self._indent + text)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(opening)
        self._indent += 1
        yield
        self._indent -= 1

    def variable(self) -> str:
        self._variables += 1
        if self._variables > 20 * _MAX_FIELDS:
            raise InputError("its schema is damaged")
        return f"v{self._variables}"

    def constant(self, value: Any) -> str:
        name = self.variable()
        self.values[name] = value
        return name

    def sequence(self, fields: tuple[Field, ...]) -> list[str]:
        """Neighbouring numbers are unpacked in one call."""
        variables = [self.variable() for _ in fields]
        run: dict[str, str] = {}
        for field, variable in zip(fields, variables, strict=True):
            if field.repetition == ONE and field.type in FIXED:
                run[variable] = FIXED[field.type]
            else:
                self.numbers(run)
                run = {}
                self.field(field, variable)
        self.numbers(run)
        return variables

    def numbers(self, codes: dict[str, str]) -> None:
        if codes:
            shape = struct.Struct(">" + "".join(codes.values()))
            self.line(f"{', '.join(codes)}, = {self.constant(shape.unpack_from)}(b, p); p += {shape.size}")

    def field(self, field: Field, into: str, mend: bool = True) -> None:
        if field.repetition == ONE:
            self.value(field, into, mend)
        elif field.repetition == OPTIONAL:
            self.line("flag = b[p]; p += 1")
            self.line(f"if not flag: {into} = None")
            with self.block("elif flag == 1:"):
                self.value(field, into, mend)
            self.line("else: raise InputError('a flag is neither 0 nor 1')")
        elif field.repetition == MANY:
            each = self.variable()
            with self.repeated(f"{into} = []"):
                self.value(field, each, True)
                self.line(f"{into}.append({each})")
        else:
            raise InputError(f"its schema has the unknown repetition {field.repetition!r:.60}")

    @contextmanager
    def repeated(self, start: str) -> Iterator[None]:
        self.line(f"{start}; n, = count(b, p); p += 4")
        with self.block("if n:"), self.block("for _ in range(n):"):
            yield

    def value(self, field: Field, into: str, mend: bool) -> None:
        if field.type in FIXED:
            self.numbers({into: FIXED[field.type]})
        elif field.type in ("STRING", "LONG_STRING", "BYTE_ARRAY"):
            short = "q = p + 2; p = q + b[p] * 256 + b[p + 1]"
            self.line(short if field.type == "STRING" else "size, = count(b, p); q = p + 4; p = q + size")
            self.line(f"{into} = s[q:p]")
            if mend and field.type != "BYTE_ARRAY":
                self.line(f"if not {into}.isascii(): {into} = java_text({into})")
        elif field.type == "RAW_UUID":
            self.line(f"{into} = str(UUID(bytes=sixteen(b, p)[0])); p += 16")
        elif field.type == "COMPLEX" and field.fields:
            self.line(f"{into} = ({', '.join(self.sequence(field.fields))},)")
        elif field.type == "MAP" and len(field.fields) == 2:
            self.map(field.fields[0], field.fields[1], into)
        elif field.type == "UNION" and field.fields:
            self.union(field.fields, into)
        else:
            raise InputError(f"its schema has the unknown field type {field.type!r:.60}")

    def map(self, key: Field, value: Field, into: str) -> None:
        """A map of texts is checked for bytes beyond ASCII once, as a whole."""
        if not key.type.endswith("STRING") or key.repetition != ONE:
            raise InputError("its schema has a map whose keys are not text")
        texts = value.type.endswith("STRING") and value.repetition != MANY
        start = self.variable()
        each_key = self.variable()
        each_value = self.variable()
        with self.repeated(f"{start} = p; {into} = {{}}"):
            self.field(key, each_key, not texts)
            self.field(value, each_value, not texts)
            self.line(f"{into}[{each_key}] = {each_value}")
        if texts:
            self.line(f"if not s[{start}:p].isascii(): {into} = mended({into})")

    def union(self, branches: tuple[Field, ...], into: str) -> None:
        for index, branch in enumerate(reversed(branches)):
            tag = union_tag(branch)
            with self.block(f"{'elif' if index else 'if'} b[p:p + {len(tag)}] == {self.constant(tag)}:"):
                self.line(f"p += {len(tag)}")
                self.field(branch, into, branch.name not in MARKER_BRANCHES)
                if branch.name in MARKER_BRANCHES:
                    self.line(f"{into} = {self.constant(MARKER_BRANCHES[branch.name])}")
        self.line("else: refuse('a choice of value is not in the schema', b, p)")
