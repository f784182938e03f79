"""Drives a Slurm cluster. docs/connecting/slurm.md describes what it reads and writes."""
