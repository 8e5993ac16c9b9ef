#!/usr/bin/env python3
"""Writes each target's seeds to corpus/TARGET, from the binlog fixtures and the SQL cases."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
FIXTURES = FUZZ.parent / "crates/decoder/fixtures"
CASES = FUZZ.parent / "tests/cases"

SEPARATOR = b"\xf5CUT"  # As in src/lib.rs.
HEADER = 19
TABLE_MAP, PAYLOAD, MARIADB_GTID = 19, 40, 162
ROWS, GTIDS = (30, 31, 32, 39), (33, 42)
UUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

Seeds = Iterator[tuple[str, bytes]]


def counted(value: bytes) -> bytes:
    return bytes([len(value)]) + value


def events_of(file: bytes) -> Iterator[bytes]:
    """A binlog's events, without their checksums."""
    at = 4
    while at < len(file):
        size = int.from_bytes(file[at + 9 : at + 13], "little")
        yield file[at : at + size - 4]
        at += size


def from_binlog(file: bytes) -> Seeds:
    description, *events = events_of(file)
    yield "events", file[4:]
    yield "events", SEPARATOR.join([description, *events])
    yield "events", SEPARATOR.join([description[:-1] + b"\0", *events[:12]])

    starts = [at for at, event in enumerate(events) if event[4] in GTIDS]
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        gtid, *body = events[start:end]
        yield "events", SEPARATOR.join([description, gtid, *body])
        # A payload that is not compressed lets mutations reach the events inside.
        inner = b"".join(e[:9] + struct.pack("<I", len(e)) + e[13:] for e in body)
        fields = b"\x02\x03\xfc\xff\0\x01\x03\xfc" + struct.pack("<H", len(inner)) + b"\0"
        payload = gtid[:4] + bytes([PAYLOAD]) + gtid[5:HEADER] + fields + inner
        yield "events", SEPARATOR.join([description, gtid, payload])

    definitions: dict[bytes, bytes] = {}
    for event in events:
        table_id, rest = event[HEADER : HEADER + 6], event[HEADER + 8 :]
        if event[4] == TABLE_MAP:
            definitions[table_id] = rest
            yield "table_maps", rest + SEPARATOR + b"\x01" + bytes(40)
        elif event[4] in ROWS:
            yield "rows", definitions[table_id] + SEPARATOR + event[4:5] + rest[2:]


def from_mariadb(file: bytes) -> Seeds:
    """Each transaction, after the last CREATE TABLE, which gives its columns their types."""
    _, *events = events_of(file)
    starts = [at for at, event in enumerate(events) if event[4] == MARIADB_GTID]
    creation: list[bytes] = []
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        group = events[start:end]
        if b"CREATE TABLE" in group[1]:
            creation = group
            yield "mariadb", group[1][group[1].index(b"CREATE TABLE") :]
        yield "mariadb", SEPARATOR.join([b"0-1-117,3-2-1", *creation, *group])
    yield "mariadb", b"\x81\x63" + zlib.compress(bytes(0x63))


def single_columns() -> Seeds:
    """Tables of one column, with the types and charsets that the fixtures lack."""
    columns = [(b"\xf2", b"\x04", 63), (b"\x0f", b"\x00\x02", 255), (b"\xfe", b"\xf8\x08", 8)]
    for collation in (1, 8, 10, 12, 19, 28, 33, 35, 54, 56, 60, 63, 95, 97, 248):
        columns += [(b"\xfe", b"\xfe\x10", collation), (b"\xfe", b"\xf8\x01", collation)]
    for wire_type, metadata, collation in columns:
        charset = counted(b"\xfc" + struct.pack("<H", collation))
        labels = counted(b"\x02" + counted(b"\0\0\0a") + counted(b"\x81\x30\x81\x30"))
        definition = b"\x01d\0\x01t\0" + counted(wire_type) + counted(metadata) + b"\x01"
        definition += b"\x04\x02\x01c\x03" + charset + b"\x0b" + charset + b"\x05" + labels
        value = b"\x03" if metadata == b"\xf8\x01" else b"\x04\0\0\0abcd"
        yield "table_maps", definition + SEPARATOR + value
        yield "rows", definition + SEPARATOR + b"\x1e\x01\x01\0" + value


def container(values: list[bytes], keys: list[bytes], large: bool) -> bytes:
    """A binary JSON object, or with no keys an array. Each value starts with its type."""
    width = 4 if large else 2
    start = 2 * width + len(keys) * (width + 2) + len(values) * (width + 1)
    entries, data = b"", b""
    for key in keys:
        entries += (start + len(data)).to_bytes(width, "little") + struct.pack("<H", len(key))
        data += key
    for value in values:
        if value[0] in (4, 5, 6) or (large and value[0] in (7, 8)):
            entries += value.ljust(1 + width, b"\0")
        else:
            entries += value[:1] + (start + len(data)).to_bytes(width, "little")
            data += value[1:]
    head = len(values).to_bytes(width, "little") + (start + len(data)).to_bytes(width, "little")
    return bytes([(0 if keys else 2) + large]) + head + entries + data


def documents() -> Seeds:
    scalars = [
        b"\x04\x01",
        b"\x05\xff\xff",
        b"\x08\x01\x02\x03\x04",
        b"\x09" + struct.pack("<q", -(2**63)),
        b"\x0b" + struct.pack("<d", 1.5e-7),
        b"\x0c" + counted('é"\n\x01'.encode()),
        b"\x0f\xf6" + counted(b"\x03\x02\x81\x32"),
        b"\x0f\x0c" + counted(struct.pack("<Q", (2020 * 13 + 1) << 46 | 2 << 41)),
        b"\x0f\x0b" + counted(struct.pack("<q", -(1 << 36))),
        b"\x0f\xfc" + counted(bytes(60)),
    ]
    changes = [
        b"\x00" + counted(b"$.a[last-1]") + counted(scalars[4]),
        b"\x01" + counted(b"$.a[99]") + counted(container(scalars[:2], [], large=False)),
        b"\x01" + counted(b'$."n\\u00e9w"') + counted(scalars[0]),
        b"\x02" + counted(b'$."b c"'),
    ]
    yield from (("json", scalar) for scalar in scalars)
    for large in (False, True):
        document = container([container(scalars, [], large), scalars[5]], [b"a", b"b c"], large)
        for diffs in [*changes, b"".join(changes)]:
            yield "json", document + SEPARATOR + diffs


def texts() -> Seeds:
    for sets in (
        f"{UUID}:1-26:30:tg:1-2|{UUID}:tg:3",
        f"{UUID}:7,\nf{UUID[1:].upper()}:3:1-2:5|{UUID}:1-9223372036854775806:_a:4",
    ):
        yield "gtid_sets", sets.encode()
    for file in [*CASES.glob("*.sql"), *FIXTURES.glob("*.sql")]:
        for statement in file.read_bytes().split(b";\n"):
            settings = b"\x41" if "mariadb" in file.name else b"\x01"
            yield "lexer", settings + statement[:1000]
            if columns := re.search(rb"CREATE TABLE \S+ \((.*)\)", statement, re.DOTALL):
                yield "lexer", b"\x01ALTER TABLE t ADD (" + columns[1][:1000] + b")"
    # The fuzzer cannot guess a keyword: they are compared without regard to case.
    for source in (FUZZ.parent / "crates/casting/src/sql").glob("*.rs"):
        for phrase in re.findall(rb'"([A-Za-z][^"\n]+)"', source.read_bytes()):
            for start in (b"", b"ALTER TABLE t ", b"ALTER TABLE t ADD a INT, MODIFY a "):
                yield "lexer", b"\x01" + start + phrase + b" x"


def main() -> None:
    binlogs = [from_binlog(file.read_bytes()) for file in FIXTURES.glob("*.binlog")]
    mariadb = from_mariadb((FUZZ / "mariadb.binlog").read_bytes())
    for seeds in [*binlogs, mariadb, single_columns(), documents(), texts()]:
        for target, seed in seeds:
            corpus = FUZZ / "corpus" / target
            corpus.mkdir(parents=True, exist_ok=True)
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
