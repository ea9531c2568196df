"""The database: tables, writes, queries, retention."""
