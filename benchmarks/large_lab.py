"""A lab of any size, written in bulk, for timing pages and counting their queries."""

from random import Random

from django.db import transaction

from budgets.charges import Charge, charging
from budgets.models import Account, AccountMapping, Entry, GpuModel, Line, TreeNode
from budgets.quarters import Quarter
from common import clock
from common.database import insert_all
from engine.units import CARD, DAY_S, HOUR_S
from scheduler_bridge.models import Cluster, Job, Run, SchedulerUser

PROJECTS_IN_A_PORTFOLIO = 25
USERS_IN_A_PROJECT = 3
HISTORY_S = 60 * DAY_S


@transaction.atomic
def populate(name: str, *, projects: int, jobs: int) -> TreeNode:
    """A funded portfolio with jobs over the last 60 days. One account in 50 belongs to no project."""
    [root] = _nodes("portfolio", [(None, name)])
    groups = _nodes("portfolio", [(root, f"group-{n}") for n in range(-(-projects // PROJECTS_IN_A_PORTFOLIO))])
    leaves = _nodes("project", [(groups[n // PROJECTS_IN_A_PORTFOLIO], f"project-{n}") for n in range(projects)])
    _fund(leaves, gpu_hours=25 * jobs // projects)
    keys = [f"{name.casefold()}-{n}" for n in range(projects + 1 + projects // 50)]
    accounts = Account.objects.bulk_create(Account(name=key, key=key) for key in keys)
    pairs = zip(accounts, leaves, strict=False)
    AccountMapping.objects.bulk_create(AccountMapping(account=a, project=p, since_s=0) for a, p in pairs)
    _run_jobs(Cluster.objects.create(name=name), accounts, jobs)
    return root


def _nodes(kind: str, places: list[tuple[TreeNode | None, str]]) -> list[TreeNode]:
    paths = [f"{parent.path}/{name}" if parent else name for parent, name in places]
    return TreeNode.objects.bulk_create(
        TreeNode(kind=kind, parent=parent, name=name, path=path, key=path.casefold())
        for (parent, name), path in zip(places, paths, strict=True)
    )


def _fund(projects: list[TreeNode], gpu_hours: int) -> None:
    period = str(Quarter.current())
    entries = Entry.objects.bulk_create(Entry(kind="base", period=period, reason="Generated") for _ in projects)
    Line.objects.bulk_create(
        Line(entry=entry, node=node, gpu_seconds=sign * gpu_hours * HOUR_S)
        for entry, project in zip(entries, projects, strict=True)
        for node, sign in ((None, -1), (project, 1))
    )


def _run_jobs(cluster: Cluster, accounts: list[Account], count: int) -> None:
    random, now_s = Random(0), clock.now_s()
    models = list(GpuModel.ids_for(["A100", "H100"]).items())
    users = SchedulerUser.objects.bulk_create(
        SchedulerUser(cluster=cluster, name=f"user-{n}") for n in range(len(accounts) * USERS_IN_A_PROJECT)
    )
    with charging() as charger:
        jobs, charges = [], []
        for number in range(count):
            place = number % len(accounts)
            account, user = accounts[place], users[place * USERS_IN_A_PROJECT + random.randrange(USERS_IN_A_PROJECT)]
            (model, model_id), parts = random.choice(models), CARD * random.choice([1, 2, 4, 8])
            end_s = now_s - random.randrange(HISTORY_S)
            start_s = end_s - random.randrange(600, 12 * HOUR_S)
            jobs.append(
                Job(
                    cluster_id=cluster.pk,
                    job_id=str(number),
                    name=f"train-{number}",
                    account_id=account.pk,
                    project_id=charger.attribution.project_at(account.pk, end_s),
                    user_id=user.pk,
                    state="completed",
                    state_s=end_s,
                    submit_s=start_s,
                    last_s=end_s,
                    parts=parts,
                    model_names=model,
                )
            )
            charges.append(Charge(0, account.pk, cluster.name, user.name, model_id, True, parts, start_s, end_s))
        insert_all(jobs)
        runs = [
            Run(job_id=job.pk, state=job.state, start_s=job.submit_s, end_s=job.last_s, holdings=[], parts=job.parts)
            for job in jobs
        ]
        insert_all(runs)
        charger.replace([], (charge._replace(run_id=run.pk) for charge, run in zip(charges, runs, strict=True)))
