"""Exact, read-only answers about a shop's SQLite data, for toolhost."""
