from tests.postgresql import postgresql_url  # noqa: F401
