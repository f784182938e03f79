"""Clusters, nodes and jobs; their import; and the loop that enforces the budgets on them."""
