"""Sends notices on by email and to chat, apart from the changes that caused them."""
