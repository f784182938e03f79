"""The people of the role table, and one object of each kind. What belongs to a project is alder's."""

from datetime import date
from decimal import Decimal

from background.changes import submit as submit_task
from budgets.maintenance import add_maintenance
from budgets.models import Account, GpuModel
from budgets.planning.requests import ask
from budgets.pricing import set_rate
from budgets.tree import set_role
from engine.units import CARD
from importing.models import Import
from importing.uploads.changes import receive
from people.events.models import Endpoint
from people.models import Token, User
from replays.buy_or_rent.changes import start_comparison
from replays.what_if import start_what_if
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Cluster, SchedulerUser
from scheduler_bridge.repacks.models import Repack
from scheduler_bridge.specs import define_spec
from signin.models import GroupRule
from tests.api.support import file
from tests.background.support import run_now
from tests.budgets.awards.support import award_for
from tests.budgets.planning.support import Q1, a_draft, a_proposal, a_round
from tests.builders import HOUR, job_row, load_jobs, load_nodes, signed_in
from tests.replays.conftest import asking as hardware_question
from tests.replays.conftest import queued
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit
from tests.scheduler_bridge.repacks.conftest import start_on
from tests.tuning.test_adopting import evolved

# `owner` owns Lab, and `director` Vision. `lead`, `member` and `viewer` are alder's, and `rival` leads birch.
ROLES = "anonymous outsider reviewer rival viewer member lead director owner operator admin".split()  # noqa: SIM905
GROUPS = {role: {role} for role in ROLES} | {
    "anyone": set(ROLES),
    "users": set(ROLES) - {"anonymous"},
    "team": {"viewer", "member", "lead", "director", "owner", "operator", "admin"},  # Those who see alder.
    "workers": {"member", "lead", "director", "owner", "operator", "admin"},
    "leads": {"lead", "director", "owner", "admin"},
    "owners": {"director", "owner", "admin"},
    "leadership": {"owner", "admin"},
    "staff": {"operator", "admin"},
    "nobody": set(),
}


def build_world(lab, site_clock):
    """What each $name in the table stands for."""
    lab.director, lab.reviewer = (User.objects.create_user(name) for name in ("director", "reviewer"))
    set_role(actor=None, node=lab.vision, user=lab.director, role="owner")
    objects = {name: getattr(lab, name) for name in ("root", "vision", "alder", "birch", "member")}
    objects |= _cluster(lab)
    site_clock.advance(1)  # So that its job is history, which replays need.
    objects |= _cycle(lab)
    objects |= {
        "membership": lab.viewer.memberships.get(),
        "account": Account.objects.get(name="alder"),
        "assignment": lab.alder.mappings.get(),
        "entry": lab.alder.lines.get().entry,
        "rate": set_rate(actor=None, model="H100", since=date(2026, 1, 1), weight=Decimal(1)),
        "award": award_for(lab.alder, "G-1", "2027-04-01", "2027-12-31", 10),
        "search": _search(),
        "comparison": _comparison(),
        "past_import": Import.objects.filter(kind="jobs").get(),
        "task": submit_task(actor=lab.lead, kind="replay", title="A task"),
        "token": Token.objects.create(user=lab.member, name="script", digest="none", scope="read"),
        "endpoint": Endpoint.objects.create(url="https://hooks.example.org/"),
        "group_rule": GroupRule.objects.create(group="staff", right="viewer", node=lab.root),
    }
    return {name: found.pk for name, found in objects.items()} | {
        "upload": _upload(lab.operator),
        "movement": '"period": "2026Q4", "gpu_hours": 1, "reason": "A test"',
    }


def _cluster(lab):
    cluster = simulated_cluster()
    submit(cluster, "alder", user="somebody")
    run_cycle(cluster)
    job, model = cluster.jobs.get(), GpuModel.objects.get(name="H100")
    return {
        "cluster": cluster,
        "model": model,
        "job": job,
        "run": job.runs.get(),
        "node": cluster.nodes.get(),
        "change": cluster.changes.get(),
        "scheduler_user": SchedulerUser.objects.get(name="somebody"),
        "slurm": Cluster.objects.create(name="slurm", backend="slurm"),
        "repack": _repack(lab),
        "spec": define_spec(actor=None, cluster=cluster, name="one", model=model, parts=CARD),
    }


def _repack(lab):
    cluster = simulated_cluster(nodes=2, name="scattered")
    start_on(cluster, "n1", "birch", range(3))
    start_on(cluster, "n2", "birch", range(5))
    wanted = submit(cluster, "alder", 8)
    run_cycle(cluster)
    signed_in(lab.operator).post(f"/jobs/{cluster.jobs.get(job_id=wanted).pk}/repack/")
    return Repack.objects.get()


def _search():
    load_nodes("n[1-2],8,H100", "t[1-2],4,T4")
    load_jobs(*(job_row(n, "alder", 1 + n % 2, "2026-11-09T00:00Z", "2026-11-09T02:00Z") for n in range(30)))
    return evolved()


def _comparison():
    question = hardware_question(last_day=date(2026, 11, 10), target_hours=1, speeds={"H100": 8, "T4": 1})
    return start_comparison(actor=None, question=question)


def _upload(user):
    upload = receive(
        actor=user, file=file("node,gpus,model"), options={"kind": "nodes", "cluster": "c", "replace": False}
    )
    run_now(upload.task)
    return upload.pk


def _cycle(lab):
    call, draft = a_round(lab, ["reviewer"]), a_draft(lab.director, lab.vision, {lab.alder: 1})
    asking = {"actor": lab.lead, "project": lab.alder, "reason": "A test"}
    cards = {"cluster": "sim", "model": GpuModel.objects.get(name="H100"), "cards": 1}
    return {
        "round": call,
        "proposal": a_proposal(call, lab.alder),
        "draft": draft,
        "what_if": start_what_if(actor=None, draft=draft),
        "replay": queued(clusters=["sim"], first_day="2026-11-01", last_day="2026-11-10"),
        "top_up": ask(kind="top_up", gpu_seconds=HOUR, **asking),
        "cap": ask(kind="serving", first_day=Q1.first_day, last_day=Q1.last_day, **cards, **asking),
        "maintenance": add_maintenance(actor=None, start_s=Q1.start_s, end_s=Q1.end_s, reason="A test", **cards),
    }
