"""Finds the jobs, projects and hardware that a question names, among those that the asker may see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from assistant.asker import Asker
from assistant.understanding.words import KNOWN, mended, nearest, tokens_of
from budgets.models import AccountMapping, GpuModel, TreeNode
from common import clock
from engine.units import DAY_S
from scheduler_bridge.models import Cluster, Job, Node, Spec
from scheduler_bridge.models.jobs import ACTIVE_STATES

T = TypeVar("T")
M = TypeVar("M", Node, Spec)
NAMED_JOBS_S = 14 * DAY_S  # How far back a job is found by its name. By its id, it always is.
MAX_MATCHES = 20
_UNITS = re.compile(
    r"(gpus?|cards?|nodes?|hours?|h|days?|weeks?|months?|min\w*|more|extra|free|idle|percent|am|"
    r"pm|MODEL|users|jobs|of)$"
)
_COUNTS = {
    "card",
    "gpu",
    "top",
    "last",
    "past",
    "rack",
    "repack",
    "only",
    "just",
    "than",
    "at",
    "by",
    "before",
    "quarter",
}
# Where a word that nobody knows must be the name of a project.
_PROJECT_SLOTS = re.compile(
    r"\b(?:project|team|account|portfolio|group) (\S+)|(\S+) (?:'s|project|team|group)\b"
    r"|\b(?:does|did|has|will|is) (\S+) (?:have|got|spen[dt]|used?|burn|run out|going|budget)"
    r"|\b(?:budget|balance|hours|left|usage|spending|about|and) (?:for |of |in )?(\S+)$|(?:^|"
    r"\b(?:the|did|does|is) )(\S+) (?:budget|balance)"
)


@dataclass(kw_only=True)
class Names:
    text: str = ""  # The question with its typos mended, and each name replaced by its kind.
    plain: bool = True  # It has no word that is neither known nor a name.
    jobs: list[Job] = field(default_factory=list)  # Newest first. An id may be in use on several clusters.
    project: TreeNode | None = None
    cluster: Cluster | None = None
    node: Node | None = None
    model: GpuModel | None = None
    spec: str = ""
    # Named, and not found. Whether it is hidden or does not exist is not looked up, so it cannot leak.
    unknown_job: str = ""
    unknown_project: str = ""


def names_in(asker: Asker, question: str) -> Names:
    names, tokens = Names(), tokens_of(question)
    clusters = {cluster.name.casefold(): cluster for cluster in Cluster.objects.all()}
    models = {model.key: model for model in GpuModel.objects.all()}
    models |= {f"{key}s": model for key, model in models.items() if f"{key}s" not in models}
    nodes = {node.name.casefold(): node for node in _with_name(Node.objects.select_related("cluster"), tokens)}
    specs = {spec.name.casefold(): spec.name for spec in _with_name(Spec.objects.all(), tokens)}
    projects = projects_by_name(asker)
    tokens = _joined(tokens, projects)
    words = []
    for place, token in enumerate(tokens):
        neighbours = {*tokens[max(0, place - 1) : place + 2]}
        # A project may be called "training" or "lab". Such a word is a name only beside one that says so.
        ordinary = token in KNOWN and not neighbours & {"project", "portfolio", "cluster", "budget", "'s"} - {token}
        if ordinary:
            words.append(token)
        elif token in nodes:
            names.node, word = nodes[token], "NODE"
        elif token in specs:
            names.spec, word = specs[token], "SPEC"
        elif token in models:
            names.model, word = models[token], "MODEL"
        elif cluster := _lookup(token, clusters):
            names.cluster, word = cluster, "CLUSTER"
        elif project := _lookup(token, projects):
            names.project, word = names.project or project, "PROJECT"
        else:
            word = mended(token)
        words += [] if ordinary else [word]
    _find_jobs(asker, names, tokens, words)
    names.text = re.sub(r"\b(job (id |number |no )?)+JOB\b", "JOB", " ".join(words))
    strange = {word for word in names.text.split() if word.islower() and word not in KNOWN and word != "'s"}
    names.plain = not strange
    slots = (word for match in _PROJECT_SLOTS.finditer(names.text) for word in match.groups())
    names.unknown_project = "" if names.project else next((w for w in slots if w in strange and not _is_grammar(w)), "")
    return names


def _is_grammar(word: str) -> bool:
    return word.endswith(("ly", "ing", "ed", "all")) or word[0].isdigit()


def _with_name(rows: QuerySet[M], tokens: list[str]) -> QuerySet[M]:
    return rows.alias(lowered=Lower("name")).filter(lowered__in=tokens)


def projects_by_name(asker: Asker) -> dict[str, TreeNode]:
    """By path, by name, and by the scheduler's account."""
    nodes = {node.pk: node for node in asker.tree()}
    accounts = AccountMapping.objects.filter(project__in=asker.tree().projects()).values_list(
        "account__key", "project_id"
    )
    found = {key: nodes[pk] for key, pk in accounts if pk in nodes}
    return found | {name: node for node in nodes.values() for name in (node.name.casefold(), node.key)}


def _joined(tokens: list[str], names: Mapping[str, object]) -> list[str]:
    """ "long context" is one token if a project is called "long-context"."""
    joined: list[str] = []
    for token in tokens:
        pairs = [f"{joined[-1]}{gap}{token}" for gap in " -_"] if joined else []
        if pair := next((pair for pair in pairs if pair in names), None):
            joined[-1] = pair
        else:
            joined.append(token)
    return joined


def _lookup(token: str, known: Mapping[str, T]) -> T | None:
    if token in known:
        return known[token]
    is_typo = mended(token) == token and token not in KNOWN and not any(map(str.isdigit, token))
    return known.get(nearest(token, known) or "") if is_typo else None


def _find_jobs(asker: Asker, names: Names, tokens: list[str], words: list[str]) -> None:
    """Marks the first job named. A job's name never stands for an ordinary word, so it cannot steer a question."""
    for place, (token, word) in enumerate(zip(tokens, words, strict=True)):
        before, after = words[place - 1] if place else "", words[place + 1] if place + 1 < len(words) else ""
        has_digit = any(map(str.isdigit, token))
        if (word.isupper() and word != token.upper()) or token in KNOWN or (word != token and not has_digit):
            continue
        is_count = token.isdigit() and (_UNITS.match(after) or before in _COUNTS)
        announced = has_digit and before in ("job", "jobs", "jobid", "id")
        if is_count and not announced:
            continue
        if found := _jobs_called(asker, token):
            names.jobs = found
        elif announced or (re.fullmatch(r"\d+([_+]\d+)?", token) and not names.project):
            names.unknown_job = token
        else:
            continue
        words[place] = "JOB"
        return


def _jobs_called(asker: Asker, token: str) -> list[Job]:
    jobs = asker.jobs().order_by("-submit_s", "-pk")
    found = list(jobs.named(token)[:MAX_MATCHES])
    if found or token.isdigit() or len(token) < 3:
        return found
    recent = Q(state__in=ACTIVE_STATES) | Q(submit_s__gt=clock.now_s() - NAMED_JOBS_S)
    return list(jobs.filter(recent, name__iexact=token)[:MAX_MATCHES])
