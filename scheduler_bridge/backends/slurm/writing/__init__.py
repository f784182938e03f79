"""The only code that changes Slurm. Each write is noted first, and read back after."""
