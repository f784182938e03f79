"""Small seeded scenarios that use every feature at once."""

from dataclasses import replace
from random import Random

from engine.cluster import Node
from engine.jobs import JobClass
from engine.policy import Policy, PolicyName
from engine.simulation.scenario import Failure, Scenario
from engine.tree import GPU_HOUR, Exemption, ExemptionKind, TreeNode, WhenSpent
from engine.units import DAY_S, HOUR_S
from tests.engine.builders import grant, scenario, trace

PROJECTS = ("alder", "birch", "cedar", "damson")


def random_policy(seed: int) -> Policy:
    random = Random(seed)
    return Policy(
        name=[*PolicyName, *[PolicyName.FAIRSHARE] * 4][seed % (len(PolicyName) + 4)],
        plan_effort=20,
        lane_reserve=random.choice((0.02, 0.2)),
        turns_per_card=random.choice((1, 3)),
        reservations=random.choice((1, 2)),
        cordon_cap=random.choice((0.05, 0.3)),
        grace_s=random.choice((120, 900)),
    )


def random_site(seed: int) -> Scenario:
    """From seed 1,000 on, grants name models and lapse, and members have caps."""
    site, random = _site(seed), Random(-seed)
    if seed < 1_000:
        return site
    pick = random.choice
    grants = [
        replace(g, models=pick(((), ("a",), ("b",), ("a", "b"))), lapses=pick((False, True))) for g in site.grants
    ]
    tree = [replace(n, member_balances=pick(({}, {"u": 5 * GPU_HOUR}, {"u": 0}))) for n in site.tree[1:]]
    return replace(site, grants=tuple(grants), tree=(site.tree[0], *tree))


def _site(seed: int) -> Scenario:
    random = Random(seed)
    pick = random.choice
    hardware = [
        Node(
            id=f"n{index}",
            cards=pick((4, 8, 8)),
            model=pick("AAB"),
            pool=pick(("", "", "", "lab")),
            domain=pick("xy"),
            cpus=pick((None, 32)),
        )
        for index in range(random.randint(2, 7))
    ]
    tree = [TreeNode(id="top")] + [
        TreeNode(
            id=name,
            parent_id=pick(("top", None)) if name != "alder" else "top",
            when_spent=pick((WhenSpent.BORROW, WhenSpent.BORROW, WhenSpent.STOP)),
            max_cards=pick((None, None, 12)),
            allowed_pools=pick(((), (), (), ("",))),
        )
        for name in PROJECTS
    ]
    jobs = [
        trace(
            str(index),
            pick((*PROJECTS, "nobody")),
            pick((0.25, 0.5, 1, 1, 1, 2, 3, 4, 8, 12, 16)),
            at=random.randrange(160) / 4,
            hours=pick((0.05, 0.2, 1, 5, 12, 40)),
            job_class=pick((*JobClass, JobClass.TRAINING, JobClass.BATCH)),
            user=pick(("", "u", "v")),
            priority=random.randrange(3),
            models=pick(((), (), ("A",), ("A", "B"))),
            nodes=pick((0, 0, 0, 2)),
            same_domain=random.random() < 0.2,
            cpus_per_node=pick((0, 4, 20)),
            min_runtime_s=pick((None, None, 0, HOUR_S)),
            time_limit_s=pick((None, None, 600, 6 * HOUR_S)),
            wants_unfunded=random.random() < 0.1,
            checkpoints=random.random() < 0.5,
            requeueable=random.random() < 0.9,
            idle_after_s=pick((None, 600)),
        )
        for index in range(90)
    ]
    grants = [grant(name, pick((20, 150, 900)), *pick(((0, 2), (0, 1), (1, 2)))) for name in PROJECTS * 2]
    hours = [random.randrange(48) * HOUR_S for _ in range(4)]
    return scenario(
        hardware,
        jobs,
        grants,
        days=2,
        tree=tuple(tree),
        period_starts_s=(0, DAY_S),
        weights={"B": 2_500},
        failures=tuple(
            Failure(
                node_id=pick(hardware).id,
                starts_at_s=at_s,
                ends_at_s=at_s + 9 * HOUR_S,
                cards=pick(((), (1,))),
                kills_runs=random.random() < 0.5,
            )
            for at_s in hours[:2]
        ),
        exemptions=tuple(
            Exemption(
                kind=pick(list(ExemptionKind)),
                project_id=pick(PROJECTS),
                starts_at_s=at_s,
                ends_at_s=at_s + 12 * HOUR_S,
                cards=6,
                protection_s=20 * HOUR_S,
            )
            for at_s in hours[2:]
        ),
        review_s=HOUR_S,
        enforce_limits=random.random() < 0.5,
        approve_serving=random.random() < 0.3,
        cordons_single_cards=random.random() < 0.5,
    )
