"""The advice on one waiting job, in words."""
