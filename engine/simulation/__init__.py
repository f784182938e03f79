"""Replays jobs through the engine: `simulate`, its input and output, and the figures of a replay."""
