"""A throwaway Slurm cluster: unprivileged, on loopback, without cgroups, and in one folder."""
