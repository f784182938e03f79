from django.db import models


class Calendar(models.Model):
    """One row: the variables that the stored days and quarters were cut by."""

    variables = models.JSONField()

    def __str__(self) -> str:
        return str(self.variables)
