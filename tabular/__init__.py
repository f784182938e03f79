"""Tables as people really save them: CSV, TSV and xlsx. No Django."""
