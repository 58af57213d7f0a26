"""The tables of a store in PostgreSQL, and a `Where` as a query on them."""

from typing import Any

from retentive.errors import StoreError
from retentive.storage.backends.postgres.connections import Connections, fetch, long_transaction
from retentive.storage.rows import CHECKPOINTS, TABLES, Row, Where
from retentive.storage.versions import current_format

_TYPES = {str: "text", bytes: "bytea", float: "float8", int: "int8"}
COLUMN_TYPES = {name: _TYPES[kind] for name, kind in Row.__annotations__.items()}
COLUMNS = ", ".join(Row._fields)
_HASHES = ("owner", "id", "type", "thread", "lookup", "parent")
_CONTENT = ("labels", "body", "blob", "terms", "cuts", "vectors")
_INDEXES = (
    "(owner, seq)",
    "(owner, type, at)",
    "(owner, thread) WHERE thread != ''",
    "(owner, lookup) WHERE lookup != ''",
    "(owner, parent) WHERE parent != ''",
    "(type, due)",
)
_CHECKPOINT_INDEXES = ("(owner, seq)", "(type, at) WHERE type NOT IN ('leaf', 'list', 'fields', 'writes')")
"""A thread's checkpoints are always read whole, and nothing looks for values or writes across threads."""


def stored_format(connection: Any, connections: Connections) -> int | None:
    """Returns the store's format, or None if it has not been created. Raises if others have taken its names."""
    query = """
        SELECT relname::text, EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'format')
        FROM pg_class JOIN pg_namespace AS space ON space.oid = relnamespace
        WHERE nspname = %s AND relname = ANY(%s::text[])
    """
    has_format = dict(fetch(connection, query, connections.schema_name, ["store", "heads", "search_tables", *TABLES]))
    if not has_format:
        return None
    if not (has_format.get("store") and "heads" in has_format):
        raise StoreError(
            f"The schema {connections.schema_name!r} holds other tables with names that Retentive needs: "
            f"{', '.join(sorted(has_format))}. Name another schema, as in ?schema=retentive."
        )
    return int(fetch(connection, f"SELECT format FROM {connections.schema}.store")[0][0])


def create(connection: Any, connections: Connections) -> int:
    """Creates the store unless another process just has, and returns its format."""
    schema = connections.schema
    with long_transaction(connection):
        take_lock(connection, connections, "create")
        if (found := stored_format(connection, connections)) is not None:
            return found
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            raise StoreError(f"{connections.location} has the encoding {encoding}. Use a database with UTF8.")
        # Even with IF NOT EXISTS, creating a schema needs a right that the owner of a ready-made one may lack.
        if not fetch(connection, "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = %s", connections.schema_name):
            fetch(connection, f"CREATE SCHEMA {schema}")
        for statement in _statements(schema):
            fetch(connection, statement)
    return current_format()


def take_lock(connection: Any, connections: Connections, name: str) -> None:
    """Waits for one of the store's locks, which is held until the transaction ends."""
    fetch(connection, "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", f"retentive {connections.schema} {name}")


def condition(where: Where) -> tuple[str, list[Any]]:
    """Returns the SQL for a selection, and the values that go with it."""
    tests: dict[str, Any] = {
        "owner = %s": where.owner,
        "thread = %s": where.thread,
        "strpos(' ' || labels || ' ', %s) > 0": where.label and f" {where.label} ",
        "model = %s": where.model,
        "cuts != '' AND model != %s": where.not_embedded_by,
        "seq > %s": where.after_seq,
        "due <= %s": where.due_by,
        "at < %s": where.older_than,
        "at >= %s": where.not_before,
    }
    for column, values in where.choices.items():
        # An id may come from a model, and PostgreSQL refuses a NUL.
        tests[f"{column} = ANY(%s::text[])"] = values and [value for value in values if "\0" not in value]
    given = {test: list(value) if value == () else value for test, value in tests.items() if value is not None}
    # These let the planner use the partial indexes.
    implied = [f"{name} != ''" for name in ("lookup", "parent") if f"{name} = ANY(%s::text[])" in given]
    return " AND ".join(["true" if where.tombstones else "type != ''", *implied, *given]), list(given.values())


def _statements(schema: str) -> list[str]:
    columns = ", ".join(f"{name} {kind}" + ' COLLATE "C"' * (name in _HASHES) for name, kind in COLUMN_TYPES.items())
    statements = [
        f"CREATE TABLE {schema}.store AS SELECT {current_format()} AS format",
        f'CREATE TABLE {schema}.heads (owner text COLLATE "C" PRIMARY KEY, seq int8) WITH (fillfactor = 70)',
        f"CREATE TABLE {schema}.search_tables (name text PRIMARY KEY)",
    ]
    for table in TABLES:
        # The planner's statistics would keep samples of users' text after it was erased.
        no_samples = ", ".join(f"ALTER {name} SET STATISTICS 0" for name in _CONTENT)
        statements += [
            f"CREATE TABLE {schema}.{table} ({columns}, PRIMARY KEY (owner, id))",
            f"ALTER TABLE {schema}.{table} {no_samples}",
            *(
                f"CREATE INDEX ON {schema}.{table} {index}"
                for index in (_CHECKPOINT_INDEXES if table == CHECKPOINTS else _INDEXES)
            ),
        ]
    return statements
