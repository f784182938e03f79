"""What the cards really do: Prometheus in; rollups, idleness, health and mismatches out."""
