"""Logins, tokens, notices and the audit trail."""
