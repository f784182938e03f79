"""Makes a change under its preview. A dry run does all the work and undoes it, so the two cannot differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import uuid4

from django.db import transaction
from django.urls import reverse

from budgets.charges import accrued_once
from budgets.member_caps import member_caps
from budgets.models import Membership, Role, TreeNode
from budgets.preview.confirmation import Confirmation
from budgets.preview.members import cap_changes
from budgets.preview.table import Change, Holdings, Preview, changes_between
from budgets.quarters import Quarter
from common.database import lock
from common.errors import Conflict
from common.templatetags.figures import hours
from people.models import User
from people.notices import notify


class StalePreview(Conflict):
    code = "stale_preview"

    def __init__(self, preview: Preview) -> None:
        message = "Budgets or usage have changed since the preview, so nothing was done. Preview it again."
        super().__init__(message, field="confirm")
        self.preview = preview


@contextmanager
def previewed(
    actor: User | None, cause: str, *, dry_run: bool = False, confirm: str | None = None, tell: bool = True
) -> Iterator[Preview]:
    """One transaction, at whose end the preview lists what the block changed, as far as the actor may see it.

    With `confirm`, a block that changes anything but what that token was given for is undone and refused.
    Whoever loses time is told the `cause`, unless the block tells them itself.
    """
    preview = Preview(dry_run=dry_run)
    with transaction.atomic():
        lock("budgets")
        with accrued_once():
            before, caps = Holdings.read(), member_caps()
            yield preview
            after = Holdings.read()
        changes = changes_between(before, after) + cap_changes(caps)
        ends_a_node = any(after.places[key].archived_s != old.archived_s for key, old in before.places.items())
        confirmation = Confirmation(cause, changes, ends_a_node=ends_a_node)
        preview.changes, preview.confirm = visible_changes(changes, actor), confirmation.token()
        if confirm is not None and changes and not confirmation.accepts(confirm):
            raise StalePreview(preview)
        if dry_run:
            transaction.set_rollback(True)
        elif tell:
            tell_losers(changes, actor, cause)


def visible_changes(changes: list[Change], user: User | None) -> list[Change]:
    if user is None or user.sees_everything:
        return changes
    visible = set(TreeNode.objects.visible_to(user).values_list("pk", flat=True))
    return [change for change in changes if change.node_id in visible]


def tell_losers(changes: Sequence[Change], actor: User | None, cause: str) -> None:
    """Usage that moves within a quarter that is over takes nothing that could still be spent."""
    losses: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        if change.loss and (change.budget_change < 0 or change.period >= str(Quarter.current())):
            losses[change.node_id].append(change)
    if not losses:
        return
    teams: dict[int, list[User]] = defaultdict(list)
    for held in Membership.objects.filter(role__in=Role.LEAD.or_stronger()).exclude(user=actor).select_related("user"):
        teams[held.node_id].append(held.user)
    event = uuid4().hex
    for node_id in losses.keys() & teams.keys():
        found = sorted(losses[node_id], key=lambda change: change.period)
        text = " ".join([f"{cause}.", *map(_loss_in_words, found)])
        url = f"{reverse('budget', args=[node_id])}?period={found[0].period}"
        notify(teams[node_id], key=f"loss:{event}:{node_id}", kind="funding", text=text, url=url)


def _loss_in_words(change: Change) -> str:
    if change.budget_change < 0:
        after, before = hours(change.budget_after), hours(change.budget_before)
        return f"{change.path} has {after} GPU-hours for {change.period}, down from {before}."
    if change.left_after >= change.left_before:
        lost = " and ".join(f"{hours(-gain)} GPU-hours ({name})" for name, gain in change.by_source.items() if gain < 0)
        return f"{change.path} has other time for {change.period} in place of {lost}."
    after, before = hours(change.left_after), hours(change.left_before)
    return f"{change.path} has {after} GPU-hours left for {change.period}, down from {before}."
