"""Settings, URLs and the entry point. Composition only."""
