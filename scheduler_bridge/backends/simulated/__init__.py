"""A cluster that exists only in the database. It does what it is told, and nothing by itself."""
