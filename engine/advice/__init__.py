"""Why a job waits, what would help and when it will start. Each answer comes from running the scheduler on a copy."""
