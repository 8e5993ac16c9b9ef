"""Applies a Django project's migrations one at a time, while its tables are written to.

Usage: migrate.py PORT DATABASE. It prints the name of each migration that it has applied.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import django
import pymysql
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import StateApps
from traffic import write_round

ROUNDS_BETWEEN_MIGRATIONS = 5


def configure(port: str, database: str) -> None:
    pymysql.install_as_MySQLdb()
    server = {"HOST": "127.0.0.1", "PORT": port, "USER": "root", "NAME": database}
    bundled = ["contenttypes", "auth", "admin", "sessions"]
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.mysql", **server}},
        INSTALLED_APPS=[*(f"django.contrib.{app}" for app in bundled), "shop"],
    )
    django.setup()


def current_models() -> StateApps:
    """The models as the migrations that are applied so far define them."""
    loader = MigrationExecutor(connection).loader
    return loader.project_state(list(loader.applied_migrations)).apps


def write_until(stop: Event, models: StateApps) -> None:
    """Writes as the release before a migration does, whose statements the migration may break."""
    while not stop.is_set():
        try:
            write_round(models)
        except DatabaseError:
            connection.close()
    connection.close()


def main() -> None:
    configure(*sys.argv[1:])
    executor = MigrationExecutor(connection)
    models = current_models()
    for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes()):
        stop = Event()
        with ThreadPoolExecutor() as threads:
            writes = threads.submit(write_until, stop, models)
            try:
                call_command("migrate", migration.app_label, migration.name, verbosity=0)
            finally:
                stop.set()
            writes.result()
        print(migration)
        models = current_models()
        for _ in range(ROUNDS_BETWEEN_MIGRATIONS):
            write_round(models)


if __name__ == "__main__":
    main()
