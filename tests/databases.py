"""Real databases behind one interface. `make test-databases` starts the servers among them."""

import os
import sqlite3
from pathlib import Path

import duckdb

SERVERS = os.environ.get("LECAM_SERVERS")
"""The folder of the servers' sockets."""


class Database:
    """A connection, with the database's names for the types of column that the tests use."""

    mark, parameter, settings = '"', "?", ()

    def quoted(self, name):
        return self.mark + name.replace(self.mark, 2 * self.mark) + self.mark

    def run(self, query, table, columns):
        """The columns that a query adds to a table, which is `{name: (type, cells)}`."""
        cursor, table = self.connection.cursor(), self.quoted(table)
        for name in table, "result":
            cursor.execute(f"DROP TABLE IF EXISTS {name}")
        kinds = (f"{self.quoted(name)} {self.types.get(k, k)}" for name, (k, _) in columns.items())
        cursor.execute(f"CREATE TABLE {table} (place INTEGER, {', '.join(kinds)})")
        rows = [
            (i, *row) for i, row in enumerate(zip(*(c for _, c in columns.values()), strict=True))
        ]
        slots = ", ".join([self.parameter] * len(rows[0]))
        cursor.executemany(f"INSERT INTO {table} VALUES ({slots})", rows)
        for setting in self.settings:
            cursor.execute(setting)
        # Storing the result refuses names that clash, and in MySQL makes errors of warnings.
        cursor.execute(f"CREATE TABLE result AS {query}")
        cursor.execute("SELECT * FROM result ORDER BY place")
        return [list(row[len(rows[0]) :]) for row in cursor.fetchall()]


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")
        self.types = {"LOOSE": "TEXT COLLATE NOCASE", "DATETIME": "TEXT"}


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect()
        self.types = {"LOOSE": "TEXT COLLATE NOCASE.NOACCENT"}


class PostgreSQL(Database):
    dialect, parameter = "postgres", "%s"

    def __init__(self):
        import psycopg
        from psycopg.types.numeric import FloatLoader

        self.connection = psycopg.connect(
            host=SERVERS, user="root", dbname="postgres", autocommit=True
        )
        self.connection.execute(
            "CREATE COLLATION IF NOT EXISTS loose "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
        self.types = {
            "LOOSE": "TEXT COLLATE loose",
            "DOUBLE": "DOUBLE PRECISION",
            "FLOAT": "REAL",
            "DATETIME": "TIMESTAMP",
        }
        # PostgreSQL takes every literal fraction for a NUMERIC, which keeps all of its digits.
        self.connection.adapters.register_loader("numeric", FloatLoader)


class MySQL(Database):
    dialect, mark, parameter = "mysql", "`", "%s"

    def __init__(self, socket="mysql.sock"):
        import pymysql

        path = str(Path(SERVERS, socket))
        self.connection = pymysql.connect(unix_socket=path, user="root", autocommit=True)
        self.connection.query("CREATE DATABASE IF NOT EXISTS tests CHARACTER SET utf8mb4")
        self.connection.select_db("tests")
        self.types = {"LOOSE": "VARCHAR(99) COLLATE utf8mb4_general_ci", "DATETIME": "DATETIME(6)"}


class MariaDB(MySQL):
    dialect = "mariadb"

    def __init__(self):
        super().__init__("mariadb.sock")


AVAILABLE = [SQLite, DuckDB]
if SERVERS:
    AVAILABLE += [PostgreSQL, MySQL, *([MariaDB] if Path(SERVERS, "mariadb.sock").exists() else [])]
