"""Tells the site's own programs what happens, by signed webhooks."""
