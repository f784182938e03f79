"""The control loop: read a cluster, decide, apply, read back, record."""
