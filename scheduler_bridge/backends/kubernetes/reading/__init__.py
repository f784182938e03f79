"""From the API server's objects to records of nodes, jobs and runs."""
