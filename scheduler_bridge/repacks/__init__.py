"""Repacks: proposed by anyone whose job waits, approved by an admin, and carried out by the control loop."""
