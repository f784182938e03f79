"""Who is told of a repack. No notice names a job of another project."""

from budgets.access import holders
from budgets.models import Role
from people.models import User
from people.notices import notify
from scheduler_bridge.models import Job
from scheduler_bridge.repacks.models import Repack, Status


def tell_admins(repack: Repack) -> None:
    admins = User.objects.filter(is_superuser=True).exclude(pk=repack.proposed_by_id or 0)
    _tell(list(admins), repack, "proposed", f"{repack} on {repack.cluster} awaits an admin's decision.")


def tell_of_start(repack: Repack) -> None:
    moves = {move.job_id: move for move in repack.plan.moves}
    for job in repack.moved.select_related("user__login", "project"):
        move = moves[job.job_id]
        fate = (
            "It starts again there"
            if move.serving
            else "It resumes from its checkpoint"
            if move.checkpoints
            else "It does not checkpoint, so it starts over"
        )
        text = (
            f"{job} on {repack.cluster} is being moved to {', '.join(move.destination)} by an approved repack. "
            f"{fate}{', and its project is refunded for the work lost' if move.funded else ''}."
        )
        _tell(_owners(job), repack, f"moving:{job.pk}", text)


def tell_of_end(repack: Repack) -> None:
    outcome = (
        "is done"
        if repack.status == Status.DONE
        else "has expired"
        if repack.status == Status.EXPIRED
        else f"was {repack.status}"
    )
    users = [user for user in (repack.proposed_by, repack.decided_by) if user]
    if repack.began_s is not None:
        jobs = [*repack.moved.select_related("user__login", "project"), *filter(None, [repack.job])]
        users += [owner for job in jobs for owner in _owners(job)]
    _tell(users, repack, "ended", f"{repack} on {repack.cluster} {outcome}. {repack.detail}".strip())


def _owners(job: Job) -> list[User]:
    return [*holders(job.project, Role.OWNER, Role.LEAD), *filter(None, [job.user.login if job.user else None])]


def _tell(users: list[User], repack: Repack, event: str, text: str) -> None:
    notify(users, key=f"repack:{repack.pk}:{event}", kind="repack", text=text, url=repack.get_absolute_url())
