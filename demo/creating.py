"""Puts the generated lab's people, tree, budgets and clusters into the database."""

import random
from decimal import Decimal

from django.contrib.auth.hashers import make_password

from budgets import ledger
from budgets.accounts import assign_account
from budgets.models import GpuModel, Membership, Role, TreeNode
from budgets.pricing import set_rate
from budgets.quarters import Quarter
from budgets.tree import create_node
from demo import awards, lab
from demo.personas import PERSONAS
from engine.units import CARD, HOUR_S
from people.models import User
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.models import Cluster
from scheduler_bridge.specs import define_spec, describe_model
from scheduler_bridge.store.nodes import store_nodes


def create_lab(first: Quarter) -> dict[str, TreeNode]:
    """Return the projects by account."""
    users = _make_users()
    projects = _make_tree(users)
    _make_hardware(first)
    awards.record_awards(first, projects)
    return projects


def fund(quarter: Quarter, projects: dict[str, TreeNode], draw: random.Random) -> None:
    """The admin funds the lab, and leadership hands the time down, keeping a little in hand."""
    admin, leadership = (User.objects.get(username=name) for name in ("admin", "leadership"))
    root = TreeNode.objects.get(path=lab.ROOT)
    hours = {
        team: int(round(lab.funded_rate(team) * quarter.days * 24 * draw.uniform(0.94, 1.02), -2)) for team in lab.TEAMS
    }
    earmarked = (*awards.FUNDED_BY_AWARDS, awards.FUNDED_BY_MODEL)
    hours = {team: amount for team, amount in hours.items() if team.account not in earmarked}
    awards.promise_models(quarter, projects)
    total = (sum(hours.values()) + 5_000) * HOUR_S
    ledger.grant(
        actor=admin, source=None, target=root, quarter=quarter, gpu_seconds=total, reason=f"Supply for {quarter}"
    )
    for team, amount in hours.items():
        ledger.grant(
            actor=leadership,
            source=root,
            target=projects[team.account],
            quarter=quarter,
            gpu_seconds=amount * HOUR_S,
            reason=f"Plan for {quarter}",
        )


def _make_users() -> dict[str, User]:
    names = dict.fromkeys([*PERSONAS, *(name for team in lab.TEAMS for name in lab.members_of(team))])
    users = [
        User(username=name, password=make_password(None), is_superuser=name == "admin", is_operator=name == "operator")
        for name in names
    ]
    return {user.username: user for user in User.objects.bulk_create(users)}


def _make_tree(users: dict[str, User]) -> dict[str, TreeNode]:
    root = create_node(actor=None, parent=None, name=lab.ROOT, kind=TreeNode.Kind.PORTFOLIO)
    memberships = [
        Membership(user=users["leadership"], node=root, role=Role.OWNER),
        Membership(user=users["viewer"], node=root, role=Role.VIEWER),
    ]
    portfolios: dict[str, TreeNode] = {}
    projects = {}
    for team in lab.TEAMS:
        area, lead, *members = team.path.split("/")[0], *lab.members_of(team)
        if area not in portfolios:
            portfolios[area] = create_node(actor=None, parent=root, name=area, kind=TreeNode.Kind.PORTFOLIO)
            memberships.append(Membership(user=users[members[-1]], node=portfolios[area], role=Role.OWNER))
        project = create_node(actor=None, parent=portfolios[area], name=team.account, kind=TreeNode.Kind.PROJECT)
        assign_account(actor=None, account=team.account, project=project)
        projects[team.account] = project
        if team is lab.VISITORS_TEAM:
            lead, members = "team-lead", [lead, *members]
        memberships.append(Membership(user=users[lead], node=project, role=Role.LEAD))
        memberships += [Membership(user=users[name], node=project, role=Role.MEMBER) for name in members]
    Membership.objects.bulk_create(memberships)
    return projects


def _make_hardware(first: Quarter) -> None:
    for name, model in lab.MODELS.items():
        weight, price, speed = (Decimal(str(value)) for value in (model.weight, model.price, model.speed))
        rate = set_rate(actor=None, model=name, since=first.first_day, weight=weight, price=price, speed=speed)
        describe_model(actor=None, model=rate.model, vendor=model.vendor, memory_gib=model.memory_gib)
    for name, node_counts in lab.CLUSTERS.items():
        cluster = Cluster.objects.create(name=name, backend="simulated", mode=Cluster.Mode.ENFORCE, max_age_s=900)
        store_nodes(cluster, lab.nodes_of(name), first.start_s)
        with open_world(cluster) as world:
            world.nodes = {node.name: node for node in lab.nodes_of(name)}
        for model_name, node_count in node_counts.items():
            for cards in (1, 4, 8, 16)[: 4 if node_count > 2 else 3]:
                define_spec(
                    actor=None,
                    cluster=cluster,
                    name=f"{model_name.lower()}-{cards}",
                    model=GpuModel.objects.get(name=model_name),
                    parts=cards * CARD,
                    same_domain=cards > lab.CARDS_PER_NODE,
                )
