"""Awards: time or money from a funder, for days that may span years."""
