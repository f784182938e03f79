"""What the Slurm lab and the Kubernetes lab share."""
