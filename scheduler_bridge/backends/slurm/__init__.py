"""Drives a Slurm cluster. docs/slurm.md describes what it reads and writes."""
