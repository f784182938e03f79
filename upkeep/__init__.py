"""Keeping a site sound: backup, restore and the audit of its books."""
