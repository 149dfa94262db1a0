"""Counts, from the columns, which components read and wrote each dataset, and whose records reached which writer.

A dataset is either *declared*, an item that a job calls a dataset or a table, or a *place* that records were sent to or
received from. The temporary table `uses` puts both in one form: a row for each event, dataset and direction.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from provhouse.addresses import PrefixRules
from provhouse.analysis.dataset_names import DatasetNames
from provhouse.graph.address_rows import DECLARED
from provhouse.graph.base import Graph, chunks
from provhouse.graph.rows import EARLIEST, LATEST

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Usage(NamedTuple):
    """All of one component's reads, or writes, of one dataset."""

    dataset: str
    component: str
    is_write: bool
    events: int
    last: int | None
    rows: int | None
    bytes: int | None
    pipeline: str | None


class Flow(NamedTuple):
    """Records that `reader` took from the dataset `source` went into what `writer` wrote to the dataset `target`."""

    source: str
    reader: str
    writer: str
    target: str
    last: int | None


class Declared(NamedTuple):
    """What the writes and ends of one spelling of a declared dataset say."""

    item: str
    kind: str | None
    written: int | None
    dropped: int | None
    schema: str | None
    """The latest, as JSON."""


class DatasetUsage:
    """The figures for the events from `start` to `end`. The datasets are those known by `end`."""

    def __init__(self, database: "DuckDBPyConnection", graph: Graph, rules: PrefixRules, start: int, end: int) -> None:
        self._database = database
        self._start = start
        known = f"coalesce(time_us, start_us, {EARLIEST}) <= {end}"
        database.execute(f"CREATE TEMP VIEW known AS FROM stored_rows WHERE role IS NOT NULL AND {known}")
        database.execute(f"CREATE TEMP VIEW moved AS FROM transfers WHERE {known}")
        database.execute(_DECLARED_ITEMS)
        self.declared = [Declared(*row) for row in database.execute(_DECLARED_FACTS).fetchall()]
        self.names = DatasetNames([each.item for each in self.declared], self._aliases(graph), rules)
        self._name_datasets()
        database.execute(_USES)

    def usages(self) -> list[Usage]:
        """Each component's reads and writes of each dataset."""
        return [Usage(*row) for row in self._database.execute(_USAGES, [self._start]).fetchall()]

    def flows(self) -> list[Flow]:
        """Which reads reached which writers, found by following the records themselves."""
        return [Flow(*row) for row in self._database.execute(_FLOWS, [self._start]).fetchall()]

    def column_items(self) -> list[str]:
        """The ids of the columns that links name."""
        return [item for (item,) in self._database.execute(_COLUMNS).fetchall()]

    def _aliases(self, graph: Graph) -> list[tuple[str, str]]:
        """Each dataset with the other names that were declared for it, however late."""
        return sorted(
            (item, name)
            for some in chunks([each.item for each in self.declared])
            for item, name, flags in graph.rows("other_names", items=some, names=[], ids=[])
            if flags & DECLARED
        )

    def _name_datasets(self) -> None:
        items = self._database.execute("SELECT item, table_item FROM declared_items").fetchall()
        self._store("item_names", ("item", "dataset"), ((item, self.names.declared(table)) for item, table in items))
        self._store("address_names", ("address", "dataset"), self.names.addresses().items())
        places = self.names.of_places(self._database.execute(f"SELECT DISTINCT place, host FROM {_MOVED}").fetchall())
        rows = ((place, host, dataset) for (place, host), dataset in places.items())
        self._store("place_names", ("place", "host", "dataset"), rows)

    def _store(self, table: str, columns: tuple[str, ...], rows: Iterable[tuple[str | None, ...]]) -> None:
        values = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in columns]
        selected = ", ".join(f"unnest(?::VARCHAR[]) AS {column}" for column in columns)
        self._database.execute(f"CREATE TEMP TABLE {table} AS SELECT {selected}", values)


_DECLARED_ITEMS = """
    CREATE TEMP TABLE declared_items AS
    WITH versions AS (
        SELECT min(item) FILTER (role = 'write') AS item, min(item) FILTER (role = 'read') AS table_item
        FROM stored_rows WHERE type = 'version' AND starts_with(event, 'openlineage-version:') GROUP BY position
    ), named AS (
        SELECT DISTINCT item FROM known
        WHERE kind IN ('dataset', 'table', 'exposure')
            OR role != 'write' AND (type = 'job' OR type = 'run' AND starts_with(event, 'openlineage:'))
    ), items AS (
        SELECT item, coalesce(table_item, item) AS table_item FROM named LEFT JOIN versions USING (item)
    )
    FROM items UNION SELECT table_item, table_item FROM items"""
"""A run that names a version of a table reads an item of its own, which counts as the table here."""

_DECLARED_FACTS = """
    SELECT table_item, max(kind) FILTER (item = table_item),
        max(time_us) FILTER (role = 'write' AND NOT failed), max(time_us) FILTER (role = 'end'),
        arg_max(attributes['schema'], (time_us, event))
    FROM known JOIN declared_items USING (item) GROUP BY table_item
    ORDER BY min(time_us) FILTER (role = 'write') NULLS LAST, table_item"""

_COLUMNS = "SELECT DISTINCT item FROM known WHERE type = 'column' AND contains(item, '#')"

_MOVED = """(
    FROM moved ANTI JOIN (SELECT item FROM declared_items) USING (item)
    ANTI JOIN (
        SELECT position, item, direction, address AS place FROM moved WHERE contains(item, ':/') AND place != address
    ) USING (position, item, direction, place)
)"""
"""An item with a path as both its id and its `uri` moves twice, as a possible folder and as a file. The file counts."""

_USES = f"""
    CREATE TEMP TABLE uses AS
    SELECT position, component, pipeline, time_us, dataset, role = 'write' AS is_write, NULL::VARCHAR AS item,
        type != 'job' AS is_counted, {EARLIEST} AS since,
        try_cast(attributes['rows'] AS BIGINT) AS row_count, try_cast(attributes['bytes'] AS BIGINT) AS byte_count
    FROM known JOIN item_names USING (item)
    WHERE type NOT IN ('dataset', 'version') AND (role = 'read' OR role = 'write' AND NOT failed)
    UNION ALL
    SELECT DISTINCT position, component, pipeline, time_us, coalesce(address_names.dataset, place_names.dataset),
        -- The `uri` of an output says where it is, or where a step that receives it got it.
        direction = 'sent' AND lower(type) NOT IN ('receive', 'fetch'), if(is_input, NULL, item), true,
        if(type = 'FETCH', time_us, {EARLIEST}), NULL::BIGINT, NULL::BIGINT
    FROM {_MOVED} AS moved
    JOIN place_names ON place_names.place = moved.place AND place_names.host IS NOT DISTINCT FROM moved.host
    LEFT JOIN address_names ON address_names.address = moved.address"""
"""`item` is the record that was received or sent, or null where the event as a whole read or wrote the dataset."""

_USAGES = f"""
    SELECT dataset, component, is_write, count(*) FILTER (is_counted), max(time_us) FILTER (is_counted),
        sum(row_count) FILTER (is_write), sum(byte_count) FILTER (is_write), arg_max(pipeline, (time_us, pipeline))
    FROM (
        SELECT DISTINCT ON (position, dataset, is_write) * FROM uses WHERE coalesce(time_us, {EARLIEST}) >= ?
        ORDER BY row_count, byte_count
    )
    GROUP BY dataset, component, is_write"""

_FLOWS = f"""
    WITH RECURSIVE records AS MATERIALIZED (
        SELECT position, item, role, derives, time_us FROM known ANTI JOIN declared_items USING (item)
        WHERE type NOT IN ('column', 'version') AND role != 'end'
    ), made AS MATERIALIZED (
        SELECT position, item, time_us FROM records WHERE role = 'write' AND derives
    ), taken AS MATERIALIZED (
        SELECT position, item, coalesce(time_us, {LATEST}) AS time_us FROM records WHERE role = 'read'
    ), carried(item, source, reader, since) AS (
        (
        SELECT item, dataset, component, since FROM uses WHERE NOT is_write AND item IS NOT NULL
        UNION
        SELECT made.item, dataset, component, coalesce(made.time_us, {EARLIEST})
        FROM uses JOIN made USING (position) WHERE NOT is_write AND uses.item IS NULL
        )
        UNION
        SELECT made.item, source, reader, {EARLIEST}
        FROM (
            SELECT DISTINCT position, source, reader FROM carried JOIN taken USING (item) WHERE time_us >= since
        ) JOIN made USING (position)
    ), written AS (
        SELECT component, dataset, time_us, item FROM uses WHERE is_write AND item IS NOT NULL
        UNION
        SELECT component, dataset, uses.time_us, taken.item
        FROM uses JOIN taken USING (position) WHERE is_write AND uses.item IS NULL
    )
    SELECT source, reader, component, dataset, max(time_us)
    FROM written JOIN carried USING (item)
    WHERE coalesce(time_us, {LATEST}) >= since AND coalesce(time_us, {EARLIEST}) >= ?
    GROUP BY source, reader, component, dataset"""
"""Two sources that share processors stay apart, since it is records that are followed and not connections."""
