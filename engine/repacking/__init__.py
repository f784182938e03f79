"""Moves running jobs onto scattered free cards, so that a blocked shape can be deployed."""
