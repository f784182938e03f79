"""The quick way through most of a history: jobs that are over, and told of in a single record.

Such a job is either new or, most often, stored just as the record has it. There is nothing to merge, so whole columns
go to the database and none becomes a model. A test holds this to the general way.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import TextField
from django.db.models.functions import Cast

from budgets.charges import Charger
from common.database import Listed, insert_columns, reserve_ids
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import Holding, JobRecord, JobState
from scheduler_bridge.store.inventory import Inventory, Places

Ids = Mapping[str, int]

_STATE_TEXT = {state: state.value for state in JobState}  # Drivers take plain text fastest.
_UNFINISHED = frozenset({JobState.WAITING, JobState.RUNNING})
_JOB_FIELDS = ("job_id", "name", "job_class", "submit_s", "partition", "time_limit_s", "min_runtime_s", "priority")
_STATED_OF_A_JOB = (*_JOB_FIELDS, "account_id", "user_id", "state", "state_s", "last_s", "parts", "model_names")
_STATED_OF_A_RUN = ("state", "start_s", "end_s", "suspended_s", "nodes")


def is_plain(record: JobRecord) -> bool:
    """It ran once, or it left the queue without running."""
    if record.needs or record.spots or record.funding or record.state in _UNFINISHED:
        return False
    return record.end_s is not None and record.end_s >= record.submit_s and record.start_s != 0


class _Cards(NamedTuple):
    holdings: str  # As JSON.
    asked: str
    held: str
    parts: int
    by_model: list[tuple[str, int]]
    awaits_nodes: bool


class PlainJobs:
    def __init__(self, cluster: Cluster, inventory: Inventory, charger: Charger) -> None:
        self.cluster, self.inventory, self.charger = cluster, inventory, charger
        self._places = lru_cache(maxsize=20_000)(inventory.places)
        self._cards_on = lru_cache(maxsize=20_000)(self._resolve)

    def sort_out(self, records: list[JobRecord], accounts: Ids, users: Ids) -> tuple[list[JobRecord], dict[str, int]]:
        """The records whose id is new; and by id, the keys of the jobs that are stored just as their record says."""
        if not records:
            return [], {}
        stored = list(
            Job.objects.filter(cluster=self.cluster, job_id__in=Listed([r.job_id for r in records])).values_list(
                "id",
                *_STATED_OF_A_JOB,
                *(f"runs__{name}" for name in _STATED_OF_A_RUN),
                Cast("runs__holdings", TextField()),
            )
        )
        if not stored:
            return records, {}
        rows_by_id = Counter([row[1] for row in stored])
        keys = {row[1:]: row[0] for row in stored if rows_by_id[row[1]] == 1}
        known = [record for record in records if record.job_id in rows_by_id]
        cards = self._cards(known)
        jobs, runs = self._job_columns(known, cards, accounts, users), _run_columns(known, cards)
        stated = zip(
            zip(*(jobs[name] for name in _STATED_OF_A_JOB), strict=True),
            zip(*(runs[name] for name in (*_STATED_OF_A_RUN, "holdings")), strict=True),
            runs["start_s"],
            strict=True,
        )
        no_run = (None,) * (len(_STATED_OF_A_RUN) + 1)
        same = {job[0]: key for job, run, ran in stated if (key := keys.get(job + (run if ran else no_run)))}
        return [record for record in records if record.job_id not in rows_by_id], same

    def store(self, records: list[JobRecord], accounts: Ids, users: Ids) -> int:
        """Store new jobs, and return how many of their runs await their nodes."""
        if not records:
            return 0
        ran = [record.start_s for record in records]
        job_keys, run_keys = reserve_ids(Job, len(records)), reserve_ids(Run, len(ran) - ran.count(None))
        cards = self._cards(records)
        jobs = self._job_columns(records, cards, accounts, users)
        projects = self.charger.attribution.projects_at(jobs["account_id"], [at_s - 1 for at_s in jobs["last_s"]])
        insert_columns(Job, {"id": job_keys, "cluster_id": [self.cluster.pk] * len(ran), "project_id": projects} | jobs)

        records, cards = list(compress(records, ran)), list(compress(cards, ran))
        runs = _run_columns(records, cards)
        insert_columns(Run, {"id": run_keys, "job_id": list(compress(job_keys, ran))} | runs)
        model_id = self.inventory.model_id
        spans = [
            (key, (accounts[r.account], r.user, model_id(model)), parts, start_s, end_s - r.suspended_s)
            for key, r, held, start_s, end_s in zip(
                run_keys, records, cards, runs["start_s"], runs["end_s"], strict=True
            )
            for model, parts in held.by_model
        ]
        self.charger.add_finished(self.cluster.name, spans)
        return sum(runs["awaits_nodes"])

    @staticmethod
    def _job_columns(
        records: list[JobRecord], cards: list[_Cards], accounts: Ids, users: Ids
    ) -> dict[str, Sequence[Any]]:
        return _copied(records, *_JOB_FIELDS) | {
            "account_id": [accounts[r.account] for r in records],
            "user_id": [users.get(r.user) for r in records],
            "state": [_STATE_TEXT[r.state] for r in records],
            "state_s": [r.start_s or r.end_s for r in records],
            "last_s": [r.end_s for r in records],
            "parts": [held.parts for held in cards],
            "model_names": ["|".join(r.models) if r.models else c.asked for r, c in zip(records, cards, strict=True)],
        }

    def _cards(self, records: list[JobRecord]) -> list[_Cards]:
        cards_on, places = self._cards_on, self._places
        return [cards_on(r.holdings, places(r.nodes, r.partition)) for r in records]

    def _resolve(self, holdings: tuple[Holding, ...], places: Places) -> _Cards:
        by_name, is_known = self.inventory.resolve_on(holdings, places)
        return _Cards(
            holdings=json.dumps(holdings),
            asked="|".join(holding.model for holding in holdings if holding.model),
            held="|".join(filter(None, by_name)),
            parts=sum(by_name.values()),
            by_model=[(name, parts) for name, parts in by_name.items() if parts],
            awaits_nodes=not is_known,
        )


def _run_columns(records: list[JobRecord], cards: list[_Cards]) -> dict[str, Sequence[Any]]:
    return (
        _copied(records, "start_s", "end_s", "seen_until_s", "suspended_s", "takes_turns", "idle_since_s")
        | _copied(cards, "holdings", "parts", "awaits_nodes")
        | {
            "state": [_STATE_TEXT[r.state] for r in records],
            "model_names": [held.held for held in cards],
            "nodes": [",".join(r.nodes) for r in records],
            "stop_cause": [""] * len(records),
        }
    )


def _copied(items: Sequence[object], *names: str) -> dict[str, Sequence[Any]]:
    return {name: list(map(attrgetter(name), items)) for name in names}
