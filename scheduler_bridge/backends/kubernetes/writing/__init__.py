"""Makes changes, and reads them back."""
