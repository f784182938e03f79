"""From what Slurm says to a `Reading`. Nothing here writes to Slurm."""
