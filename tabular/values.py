"""Single values, such as those of command-line options, read as a file's cells are."""

from datetime import UTC, tzinfo

from tabular.dates import parse_datetime
from tabular.times import unix_seconds


def parse_time(text: str, zone: tzinfo = UTC) -> int:
    """Unix seconds. `zone` applies if the text states no offset; a repeated local time means the first."""
    return int(unix_seconds(parse_datetime(text), zone))
