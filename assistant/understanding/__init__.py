"""From a question to what it asks, and of what."""
