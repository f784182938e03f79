"""Compares changes to a cluster's hardware by replaying its history on each."""
