from typing import Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from common import clock


class User(AbstractUser):
    """A login. Admins are superusers; other rights come from `is_operator` and from roles in the budget tree."""

    is_operator = models.BooleanField(default=False)
    # Whether the clusters' users of the same name are this person. None until an admin or the provider has said.
    is_name_vouched = models.BooleanField(null=True, default=True)
    revocations = models.PositiveIntegerField(default=0)  # Sessions and links are signed with it, so each ends them.
    tokens_lapse_at = models.DateTimeField(null=True, blank=True)  # Each sign-in through a provider puts it off.

    class Meta:
        ordering = ["username"]

    def __str__(self) -> str:
        return self.get_full_name() or self.username

    @property
    def sees_everything(self) -> bool:
        return self.is_superuser or self.is_operator

    @property
    def is_invited(self) -> bool:
        """Nobody has signed in to it yet, by any way."""
        return not (self.has_usable_password() or self.last_login or hasattr(self, "identity"))

    @property
    def have_tokens_lapsed(self) -> bool:
        return self.tokens_lapse_at is not None and self.tokens_lapse_at <= timezone.now()

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if not self.revocations:
            return of_password
        return salted_hmac("people.session", f"{of_password}:{self.revocations}", algorithm="sha256").hexdigest()


class TokenQuerySet(models.QuerySet["Token"]):
    def visible_to(self, user: User) -> Self:
        return self if user.is_superuser else self.filter(user=user)

    def unrevoked(self) -> Self:
        return self.filter(revoked_at=None)

    def unended(self) -> Self:
        return self.unrevoked().exclude(expires_at__lte=timezone.now())


class Token(models.Model):
    """An API key. Only its hash is kept."""

    class Scope(models.TextChoices):
        READ = "read", "Read only"
        WRITE = "write", "Read and write"

    class State(models.TextChoices):
        WORKING = "working", "works"
        LAPSED = "lapsed", "lapsed until its owner signs in"
        EXPIRED = "expired", "expired"
        REVOKED = "revoked", "revoked"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=10, choices=Scope)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> "Token.State":
        if self.revoked_at or not self.user.is_active:
            return self.State.REVOKED
        if self.expires_at and self.expires_at <= timezone.now():
            return self.State.EXPIRED
        return self.State.LAPSED if self.user.have_tokens_lapsed else self.State.WORKING


class LoginCode(models.Model):
    """A command line that waits for someone to approve its code in the browser. Only it knows the secret."""

    code = models.CharField(max_length=8, unique=True)
    digest = models.CharField(max_length=64, unique=True)  # Of the secret.
    machine = models.CharField(max_length=60)  # As it names itself.
    address = models.CharField(max_length=64)
    expires_at = models.DateTimeField()
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")  # Who approved it.

    def __str__(self) -> str:
        return f"{self.code[:4]}-{self.code[4:]}"


class AuditEvent(models.Model):
    """One change, written in the transaction that made it. No actor means a command or the control loop."""

    at_s = models.BigIntegerField(default=clock.now_s, db_index=True)
    actor = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    action = models.CharField(max_length=60)
    subject = models.TextField()
    detail = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


class Notice(models.Model):
    """Something that a user should know. Its key makes sure that they are told once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="notices")
    key = models.CharField(max_length=200)
    kind = models.CharField(max_length=40)
    text = models.TextField()
    url = models.CharField(max_length=300, blank=True)
    at_s = models.BigIntegerField(default=clock.now_s)
    read_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="notice_once")]

    def __str__(self) -> str:
        return self.text
