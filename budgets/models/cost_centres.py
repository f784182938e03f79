from django.db import models

from budgets.models.tree import TreeNode


class CostCentre(models.Model):
    """From a day on, the usage of the node is billed to this name. Nodes below it inherit that."""

    node = models.ForeignKey(TreeNode, models.CASCADE, related_name="cost_centres")
    name = models.CharField(max_length=100, blank=True)  # Empty: it inherits again.
    since = models.DateField()

    class Meta:
        ordering = ["node_id", "since"]
        constraints = [models.UniqueConstraint(fields=["node", "since"], name="one_cost_centre_a_day")]

    def __str__(self) -> str:
        return f"Cost centre of {self.node} from {self.since}"
