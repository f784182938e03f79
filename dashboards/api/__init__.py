"""Balances and burn-downs in the API, from the same calculations as the pages."""
