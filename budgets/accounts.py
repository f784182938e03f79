"""Maps scheduler accounts and namespaces to projects."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from django.db import transaction
from django.dispatch import Signal

from budgets.access import require_role
from budgets.attribution import Attribution, only_project_of_account
from budgets.balances import balances
from budgets.charges import Charger, charging
from budgets.commitments import committed_in, protected_in
from budgets.ledger import spare_gpu_seconds
from budgets.models import Account, AccountMapping, DailyUsage, Entry, Role, Segment, TreeNode
from budgets.quarters import Quarter
from budgets.summaries import Dimensions
from common import clock
from common.database import InList, lock
from common.errors import Conflict, NotAllowed, Refused
from common.templatetags.figures import hours
from people.audit import audit
from people.models import User

ACCOUNT_MOVED = "An account was reassigned, with its usage"
ROUNDING_S = 10  # Each project's usage is rounded apart, so moving some changes their sum by a few GPU-seconds.

# Sent inside the transaction, with `account_ids` and the new `attribution`, so that jobs can follow their usage.
accounts_reassigned = Signal()


@transaction.atomic
def assign_account(*, actor: User | None, account: str, project: TreeNode, since: date | None = None) -> AccountMapping:
    """An account's first project takes all its past usage. A later one takes over now, or from the day given."""
    account = account.strip()
    if not 0 < len(account) <= 200:
        raise Refused("An account's name needs 1 to 200 characters.", field="account")
    if project.kind != TreeNode.Kind.PROJECT:
        raise Refused(f"{project} is not a project. Only projects have accounts.", field="project")
    require_role(actor, Role.OWNER, project, "give it an account")
    lock("budgets")
    account_id = Account.ids_for([account])[account]
    before = Attribution()
    since_s = clock.midnight_s(since) if since else clock.now_s()
    holder_ids = {project_id for project_id, _, _ in before.split(account_id, since_s, 2**62)}
    if actor is not None:
        _require_right_to_take(actor, account, holder_ids)
    mappings = AccountMapping.objects.filter(account_id=account_id)
    first = mappings.first()
    mappings.filter(since_s__gte=since_s).delete()
    # An account's first mapping also covers its past, so keep it for the time before the new one.
    if first is not None and first.since_s >= since_s:
        mappings.create(account_id=account_id, project_id=first.project_id, since_s=since_s - 1)
    mapping = mappings.create(account_id=account_id, project=project, since_s=since_s)
    if actor is None or actor.is_superuser:
        follow_mappings([account_id], before)
    else:
        with _creating_no_time(project, holder_ids):
            follow_mappings([account_id], before)
        _require_no_overdraft_left(account_id, holder_ids - {project.pk})
    audit(actor, "assign account", project, account=account, since_s=since_s)
    return mapping


def follow_mappings(account_ids: Iterable[int], before: Attribution) -> None:
    """Move the usage and jobs of those accounts whose mappings differ from `before`."""
    with charging() as charger:
        changed = [key for key in account_ids if charger.attribution.history(key) != before.history(key)]
        whole = {key for key in changed if before.only_project(key) and charger.attribution.only_project(key)}
        _hand_over(whole, charger)
        split = Segment.objects.filter(account__in=InList(set(changed) - whole))
        charger.restate(set(split.values_list("run_id", flat=True)))
        accounts_reassigned.send(sender=AccountMapping, account_ids=changed, attribution=charger.attribution)


def _hand_over(account_ids: set[int], charger: Charger) -> None:
    """For accounts that pass whole from one project to another. No segment needs cutting, so none is read."""
    days = DailyUsage.objects.filter(account__in=InList(account_ids))
    for day, part_seconds, *columns in days.values_list("day", "part_seconds", *Dimensions._fields).iterator():
        old = Dimensions(*columns)
        new = old._replace(project_id=charger.attribution.project_at(old.account_id, 0))
        charger.rollup.discount(day, old, part_seconds)
        charger.rollup.discount(day, new, -part_seconds)
    Segment.objects.filter(account__in=InList(account_ids)).update(project=only_project_of_account())


@contextmanager
def _creating_no_time(project: TreeNode, holder_ids: set[int]) -> Iterator[None]:
    """Usage that moves to a project which cannot pay for it would let its old project spend the same hours again."""
    project_ids = {project.pk, *holder_ids}
    before = _spendable(project_ids)
    yield
    for period, gained in sorted((_spendable(project_ids) - before).items()):
        if gained > ROUNDING_S:
            raise Conflict(
                f"{project} is {hours(gained)} GPU-hours short in {period} for the usage that would come with the "
                "account. Transfer that to it first, or choose a later day.",
                field="since",
                code="overdrawn",
            )


def _require_no_overdraft_left(account_id: int, holder_ids: set[int]) -> None:
    """Or the account would start afresh on another budget, and nobody would ever pay for what it overdrew."""
    quarter = Quarter.current()
    used = DailyUsage.objects.during(quarter).filter(account_id=account_id, funded=True)
    for holder in TreeNode.objects.projects().filter(pk__in=holder_ids, archived_s=None):
        overdraft = -spare_gpu_seconds(holder, quarter)
        if overdraft > ROUNDING_S and used.filter(project=holder).exists():
            raise Conflict(
                f"{holder} is overdrawn by {hours(overdraft)} GPU-hours in {quarter}. Transfer that to it first, or "
                "move the account from an earlier day, with its usage.",
                field="since",
                code="overdrawn",
            )


def _spendable(moving_ids: set[int]) -> Counter[str]:
    """What all projects together can still spend or carry over, by period. An overdraft takes nothing from others.

    What awards kept from earlier quarters is left out, since it has been counted in those. The protected runs of
    the projects in `moving_ids` count as paid, as they move with their account.
    """
    total = Counter[str]()
    for period in Entry.objects.order_by().values_list("period", flat=True).distinct():
        committed = committed_in(quarter := Quarter.parse(period))
        protected = protected_in(quarter, moving_ids)
        for key, balance in balances(quarter).items():
            ordinary = max(0, balance.spare - committed[key])
            total[period] += ordinary + sum(source.granted - source.used for source in balance.sources)
            total[period] -= min(protected[key], ordinary + sum(max(0, source.left) for source in balance.sources))
    return total


def _require_right_to_take(actor: User, account: str, project_ids: set[int]) -> None:
    """An account brings its jobs along, so taking one must not open jobs that the actor could not see."""
    for holder in TreeNode.objects.filter(pk__in=project_ids):
        if holder.kind == TreeNode.Kind.UNASSIGNED:
            allowed = TreeNode.objects.visible_to(actor)
        else:
            allowed = TreeNode.objects.where_role(actor, Role.OWNER, or_archived=True)
        if not allowed.filter(pk=holder.pk).exists():
            raise NotAllowed(
                f'The account "{account}" is outside what you own. Ask an admin or a top-level owner to assign it.'
            )
