"""Scores the assistant on questions whose answers are worked out apart from it."""
