"""Alembic runs this, on the connection that `knowsvc.review.database` has opened and locked."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
