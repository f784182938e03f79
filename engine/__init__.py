"""Scheduling decisions as pure functions: no Django, no I/O, no clock."""
