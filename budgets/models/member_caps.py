from django.db import models

from budgets.models.tree import TreeNode
from people.models import User


class MemberCap(models.Model):
    """The most of a project's budget that one person may use in each quarter. It does not depend on their role."""

    project = models.ForeignKey(TreeNode, models.CASCADE, related_name="member_caps")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    percent = models.PositiveSmallIntegerField()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_cap_a_member")]

    def __str__(self) -> str:
        return f"{self.percent}% of {self.project} for {self.user}"
