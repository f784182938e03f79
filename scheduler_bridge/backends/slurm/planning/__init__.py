"""From a decision to changes. Nothing here calls Slurm."""
