"""Where a job goes among the nodes that have room for it. docs/placement.md describes the policies."""
