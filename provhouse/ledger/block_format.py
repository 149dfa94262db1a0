"""How consecutive entries are packed into one compressed block. Nothing of this is hashed."""

import sys
from collections.abc import Iterator, Sequence

import msgspec

from provhouse.errors import StoreError
from provhouse.ledger.entries import Entry

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LEAF_BYTES = 32
BLOCK_ENTRIES = 32
"""Reading one entry opens its whole block, so larger ones would save little space and cost much time."""
_BLOCK_BYTES = 128 * 2**10
_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}

_Fields = tuple[str, str, str, int, int, bytes, list[bytes]]
_encode = msgspec.msgpack.Encoder().encode
_decode_list = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_decode_fields = msgspec.msgpack.Decoder(_Fields).decode


def can_pack(entries: Sequence[Entry]) -> bool:
    """Whether blocks can hold these entries as they are. Only a ledger that was tampered with has others."""
    leaf_sizes = {len(entry.leaf) for entry in entries}
    return leaf_sizes == {LEAF_BYTES} and entries[-1].position - entries[0].position == len(entries) - 1


def split(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """The entries of each block. A large entry gets a block of its own, so that it does not slow its neighbours."""
    block: list[Entry] = []
    block_bytes = 0
    for entry in entries:
        entry_bytes = len(entry.structure) + sum(map(len, entry.contents))
        if block and (len(block) == BLOCK_ENTRIES or block_bytes + entry_bytes > _BLOCK_BYTES):
            yield block
            block = []
            block_bytes = 0
        block.append(entry)
        block_bytes += entry_bytes
    yield block


class Packer:
    """Makes the bytes of blocks. Not thread-safe."""

    def __init__(self) -> None:
        self._compressor = zstd.ZstdCompressor(options=_OPTIONS)

    def pack(self, entries: Sequence[Entry]) -> bytes:
        """The leaf hashes, which do not compress and are often read alone, and then a frame with the rest."""
        fields = _encode([(e.key, e.part, e.type, e.of, e.received, e.structure, e.contents) for e in entries])
        frame = self._compressor.compress(fields, zstd.ZstdCompressor.FLUSH_FRAME)
        return b"".join([*(entry.leaf for entry in entries), frame])


class OpenBlock:
    """A decompressed block, which decodes only the entries that are asked for. Raises `StoreError` if it is damaged."""

    def __init__(self, first: int, count: int, data: bytes) -> None:
        self.positions = range(first, first + count)
        self._data = data
        decompressor = zstd.ZstdDecompressor()
        try:
            self.plain = decompressor.decompress(memoryview(data)[count * LEAF_BYTES :])
            self._encoded = _decode_list(self.plain)
        except (zstd.ZstdError, msgspec.DecodeError, RecursionError) as error:
            raise damaged(self.positions, error) from error
        if len(self._encoded) != count or not decompressor.eof or decompressor.unused_data:
            raise damaged(self.positions, "the block is longer or shorter than it should be")

    def entry(self, position: int) -> Entry:
        """The entry at one of the block's `positions`."""
        index = position - self.positions.start
        try:
            key, part, type, of, received, structure, contents = _decode_fields(self._encoded[index])
        except ValueError as error:
            raise damaged(range(position, position + 1), error) from error
        leaf = self._data[index * LEAF_BYTES : (index + 1) * LEAF_BYTES]
        return Entry(position, key, part, type, of, received, leaf, structure, contents or ())


def damaged(positions: range, cause: object) -> StoreError:
    """The error for entries that cannot be read from their block."""
    which = f"entry {positions[0]} is" if len(positions) == 1 else f"entries {positions[0]} to {positions[-1]} are"
    return StoreError(f"ledger {which} damaged ({cause}); run `provhouse verify`")
