"""Counts, from the columns, which components read and wrote each dataset, and whose records reached which writer.

A dataset is either *declared*, an item that a job calls a dataset or a table, or a *place* that records were sent to or
received from. The temporary table `uses` puts both in one form: a row for each event, dataset and direction.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from provhouse.addresses import PrefixRules
from provhouse.analysis.dataset_names import AT_ONCE, DatasetNames, insert, kind_of
from provhouse.graph.base import Graph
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

    dataset: str
    written: int | None
    dropped: int | None
    schema: str | None
    """The latest, as JSON."""


class Listed(NamedTuple):
    """A dataset, before its figures are fetched."""

    id: str
    names: list[str] | None
    """All those of a declared dataset."""
    stated_kind: str | None

    @property
    def kind(self) -> str:
        """As a job stated it, or else as the id shows."""
        return self.stated_kind or kind_of(self.id, self.names is not None)


class LeftOut(NamedTuple):
    """How many of a component's inputs, or outputs, a map lacks."""

    component: str
    is_write: bool
    datasets: int


class Surroundings(NamedTuple):
    """The part of the map around some datasets."""

    usages: list[Usage]
    flows: list[Flow]
    """Those that end at the components of `usages`."""
    touching: set[str]
    """The components that used the datasets, or that their records reached."""
    left_out: list[LeftOut]


class DatasetUsage:
    """The figures for the events from `start` to `end`. The datasets are those known by `end`.

    Call `choose` with the datasets to show before any method but `listed`.
    """

    def __init__(self, database: "DuckDBPyConnection", graph: Graph, rules: PrefixRules, start: int, end: int) -> None:
        self._database = database
        self._start = start
        known = f"coalesce(time_us, start_us, {EARLIEST}) <= {end}"
        database.execute(f"CREATE TEMP VIEW known AS FROM stored_rows WHERE role IS NOT NULL AND {known}")
        database.execute(f"CREATE TEMP VIEW moved AS FROM transfers WHERE {known}")
        database.execute(_DECLARED_ITEMS)
        database.execute(_DECLARED)
        self.names = DatasetNames(database, graph, rules)
        places = self.names.of_places(self._rows(f"SELECT DISTINCT place, host FROM {_MOVED}"))
        database.execute("CREATE TEMP TABLE place_names (place VARCHAR, host VARCHAR, dataset VARCHAR)")
        insert(database, "place_names", [(place, host, dataset) for (place, host), dataset in places.items()])
        database.execute(_USES)
        database.execute(_USAGES, [start])

    def listed(self) -> Iterator[Listed]:
        """The datasets in order of id; with a start, only those used since. Ask nothing else until the last."""
        self._database.execute(_LISTED, [self._start == EARLIEST])
        while rows := self._database.fetchmany(AT_ONCE):
            yield from map(Listed._make, rows)

    def choose(self, ids: Sequence[str]) -> None:
        """Say which datasets the other methods are about."""
        self._database.execute("CREATE TEMP TABLE chosen (dataset VARCHAR)")
        insert(self._database, "chosen", [(id,) for id in ids])

    def declared(self) -> list[Declared]:
        """What each spelling of the chosen datasets says, the one that was written or dropped last at the end."""
        return list(map(Declared._make, self._rows(_CHOSEN_DECLARED)))

    def columns(self) -> list[tuple[str, str]]:
        """The columns that links name, each with its dataset, in order. Those of the chosen datasets are all there."""
        found = self._rows(_COLUMNS)
        canonical = {table: self.names.canonical(table) for table in {table for table, _ in found}}
        datasets = self.names.declared(set(canonical.values()))
        return [(datasets[canonical[table]], column) for table, column in found if canonical[table] in datasets]

    def surroundings(self, most: int | None) -> Surroundings:
        """The map around the chosen datasets. Of its other inputs a component keeps about `most`, and so of outputs."""
        self._database.execute(_FLOWS, [self._start])
        self._database.execute(_NEAR)
        self._database.execute(_NEAR_USAGES, [most])
        return Surroundings(
            list(
                map(Usage._make, self._rows("SELECT * EXCLUDE (is_kept) FROM near_usages WHERE is_kept ORDER BY ALL"))
            ),
            list(map(Flow._make, self._rows(_NEAR_FLOWS))),
            {component for (component,) in self._rows("FROM touching")},
            list(map(LeftOut._make, self._rows(_LEFT_OUT))),
        )

    def contained(self) -> list[tuple[str, str]]:
        """Each database that records went to or came from, with each declared table in it, if either is chosen."""
        places = self._rows("SELECT DISTINCT dataset FROM usages ANTI JOIN dataset_names USING (dataset)")
        databases = [id for (id,) in places if kind_of(id, False) == "database"]
        return self._database.execute(_CONTAINED, [databases]).fetchall() if databases else []

    def _rows(self, query: str) -> list[Any]:
        return self._database.execute(query).fetchall()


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

_DECLARED = """
    CREATE TEMP TABLE declared AS
    SELECT row_number() OVER (ORDER BY min(time_us) FILTER (role = 'write') NULLS LAST, table_item) AS rank,
        table_item AS item, max(kind) FILTER (known.item = table_item) AS kind,
        max(time_us) FILTER (role = 'write' AND NOT failed) AS written, max(time_us) FILTER (role = 'end') AS dropped,
        arg_max(stored_attributes['schema'], (time_us, event)) AS schema
    FROM known JOIN declared_items USING (item) GROUP BY table_item ORDER BY rank"""

_CHANGED = f"(coalesce(greatest(written, dropped), {EARLIEST}), rank)"

_CHOSEN_DECLARED = f"""
    SELECT dataset, written, dropped, schema
    FROM chosen JOIN dataset_names USING (dataset) JOIN declared ON item = name ORDER BY {_CHANGED}"""

_LISTED = f"""
    SELECT dataset, names, kind
    FROM (
        SELECT dataset, list(name) AS names, arg_max(kind, {_CHANGED}) FILTER (kind IN ('table', 'exposure')) AS kind
        FROM dataset_names LEFT JOIN declared ON item = name GROUP BY dataset
    )
    FULL JOIN (SELECT DISTINCT dataset, true AS is_used FROM usages) USING (dataset)
    WHERE ? OR is_used ORDER BY dataset"""

_COLUMNS = """
    SELECT table_item, item[length(table_item) + 2:] FROM (
        SELECT DISTINCT item, regexp_replace(item, '#[^#]*$', '') AS table_item
        FROM known WHERE type = 'column' AND contains(item, '#')
    )
    WHERE table_item NOT IN (SELECT name FROM dataset_names ANTI JOIN chosen USING (dataset)) ORDER BY item"""

_CONTAINED = """
    SELECT DISTINCT place, dataset FROM (SELECT unnest(?::VARCHAR[]) AS place) JOIN dataset_names
    ON starts_with(canonical, place || '.') OR starts_with(canonical, place || '/')
    WHERE place IN (FROM chosen) OR dataset IN (FROM chosen) ORDER BY ALL"""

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
        try_cast(stored_attributes['rows'] AS BIGINT) AS row_count,
        try_cast(stored_attributes['bytes'] AS BIGINT) AS byte_count
    FROM known JOIN declared_items USING (item) JOIN dataset_names ON dataset_names.name = table_item
    WHERE type NOT IN ('dataset', 'version') AND (role = 'read' OR role = 'write' AND NOT failed)
    UNION ALL
    SELECT DISTINCT position, component, pipeline, time_us, coalesce(address_names.dataset, place_names.dataset),
        -- The `uri` of an output says where it is, or where a step that receives it got it.
        direction = 'sent' AND lower(type) NOT IN ('receive', 'fetch'), if(is_input, NULL, item), true,
        if(type = 'FETCH', time_us, {EARLIEST}), NULL::BIGINT, NULL::BIGINT
    FROM {_MOVED} AS moved
    JOIN place_names ON place_names.place = moved.place AND place_names.host IS NOT DISTINCT FROM moved.host
    LEFT JOIN (SELECT DISTINCT canonical, dataset FROM dataset_names) AS address_names ON canonical = moved.address"""
"""`item` is the record that was received or sent, or null where the event as a whole read or wrote the dataset."""

_USAGES = f"""
    CREATE TEMP TABLE usages AS
    SELECT dataset, component, is_write, count(*) FILTER (is_counted), max(time_us) FILTER (is_counted) AS last_us,
        sum(row_count) FILTER (is_write), sum(byte_count) FILTER (is_write), arg_max(pipeline, (time_us, pipeline))
    FROM (
        SELECT DISTINCT ON (position, dataset, is_write) * FROM uses WHERE coalesce(time_us, {EARLIEST}) >= ?
        ORDER BY row_count, byte_count
    )
    GROUP BY dataset, component, is_write"""

_FLOWS = f"""
    CREATE TEMP TABLE flows AS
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
    SELECT source, reader, component AS writer, dataset AS target, max(time_us)
    FROM written JOIN carried USING (item)
    WHERE coalesce(time_us, {LATEST}) >= since AND coalesce(time_us, {EARLIEST}) >= ?
    GROUP BY source, reader, component, dataset"""
"""Two sources that share processors stay apart, since it is records that are followed and not connections."""

_NEAR = """
    CREATE TEMP TABLE touching AS
    SELECT component FROM usages SEMI JOIN chosen USING (dataset)
    UNION SELECT writer FROM flows WHERE source IN (FROM chosen);
    CREATE TEMP VIEW near_components AS FROM touching UNION SELECT reader FROM flows WHERE writer IN (FROM touching)"""

_NEAR_USAGES = """
    CREATE TEMP TABLE near_usages AS
    WITH linked AS (
        SELECT target FROM flows WHERE source IN (FROM chosen)
        UNION SELECT source FROM flows WHERE target IN (FROM chosen)
    )
    SELECT * EXCLUDE (is_chosen, is_linked),
        is_chosen OR row_number() OVER (side ORDER BY last_us DESC NULLS LAST, dataset) = 1
            OR coalesce(row_number() OVER (side ORDER BY is_linked DESC, last_us DESC NULLS LAST, dataset) <= ?, true)
        AS is_kept
    FROM (
        SELECT *, dataset IN (FROM chosen) AS is_chosen, dataset IN (FROM linked) AS is_linked
        FROM usages SEMI JOIN near_components USING (component)
    )
    WINDOW side AS (PARTITION BY component, is_write)"""
"""A component keeps its latest, which gives its time. Those that share records with a chosen one go first."""

_NEAR_FLOWS = """
    WITH left_out AS (FROM near_usages WHERE NOT is_kept)
    FROM flows SEMI JOIN near_components ON component = writer
    ANTI JOIN left_out AS output ON output.is_write AND output.component = writer AND output.dataset = target
    ANTI JOIN left_out AS input ON NOT input.is_write AND input.component = reader AND input.dataset = source
    ORDER BY ALL"""

_LEFT_OUT = "SELECT component, is_write, count(*) FROM near_usages WHERE NOT is_kept GROUP BY ALL ORDER BY ALL"
