from django.db import models

from budgets.models import Role, TreeNode
from people.models import User

SITE_RIGHTS = {"admin": "Admin", "operator": "Operator"}


class Identity(models.Model):
    """Ties a login to a name that its provider never reuses."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    provider = models.CharField(max_length=300)
    subject = models.CharField(max_length=500)
    # What groups gave, so that leaving one takes back only that: site rights by name, and roles by node id.
    granted = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "subject"], name="one_login_a_subject")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.provider}"


class GroupRule(models.Model):
    """Members of the group get a site-wide right, or a role on a node."""

    group = models.CharField(max_length=300)
    right = models.CharField(max_length=10, choices=[*Role.choices, *SITE_RIGHTS.items()])
    node = models.ForeignKey(TreeNode, models.CASCADE, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["group", "id"]

    def __str__(self) -> str:
        return f"{self.group}: {self.right}" + (f" of {self.node}" if self.node else "")
