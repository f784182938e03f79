"""Which cards are degraded, and when they may come back."""
