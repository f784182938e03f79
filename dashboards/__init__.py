"""Read-only pages, charts and reports."""
