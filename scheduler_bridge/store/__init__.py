"""Writes records of nodes and jobs, from files and from live clusters alike."""
