"""From the engine's decision to changes. Nothing here calls the cluster."""
