"""Signing in through a directory or an identity provider, whose groups give roles."""
