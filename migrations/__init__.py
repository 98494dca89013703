"""Alembic's migrations, for SQLite and Postgres alike. `topicd serve` applies them when it starts."""
