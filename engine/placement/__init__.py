"""Where a job goes among the nodes that have room for it. docs/reference/placement.md describes the policies."""
