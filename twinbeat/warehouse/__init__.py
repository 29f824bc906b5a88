"""Events and the catalogue in DuckDB: each row stored once, and every removal counted."""
