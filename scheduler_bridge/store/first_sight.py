"""The quick way to store most of a history: jobs that are new, over, and told of in a single record.

There is nothing to merge, so rows go to the database without becoming models. A test holds it to the general way.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache

from budgets.charges import Charge, Charger
from common.database import insert_rows, reserve_ids
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import Holding, JobRecord
from scheduler_bridge.store.inventory import Inventory

JOB_COLUMNS = (
    "id", "cluster_id", "job_id", "account_id", "project_id", "user_id", "name", "job_class", "state", "state_s",
    "submit_s", "last_s", "parts", "model_names", "partition", "time_limit_s", "min_runtime_s", "priority",
)  # fmt: skip
RUN_COLUMNS = (
    "id", "job_id", "state", "start_s", "end_s", "suspended_s", "holdings", "parts", "model_names", "awaits_nodes",
    "nodes", "takes_turns", "stop_cause",
)  # fmt: skip


def is_plain(record: JobRecord) -> bool:
    return bool(record.start_s and record.end_s) and not (record.needs or record.spots or record.funding)


class FirstSight:
    def __init__(self, cluster: Cluster, inventory: Inventory, charger: Charger) -> None:
        self.cluster, self.inventory, self.charger = cluster, inventory, charger
        self._cards = lru_cache(maxsize=20_000)(self._resolve)

    def store(self, records: Sequence[JobRecord], account_ids: Mapping[str, int], user_ids: Mapping[str, int]) -> int:
        """Return how many of the runs await their nodes."""
        cluster_id, cluster, project_at = self.cluster.pk, self.cluster.name, self.charger.attribution.project_at
        jobs, runs, charges, awaiting = [], [], [], 0
        keys = zip(reserve_ids(Job, len(records)), reserve_ids(Run, len(records)), strict=True)
        for r, (job_key, run_key) in zip(records, keys, strict=True):
            holdings, asked, held, parts, by_model, awaits = self._cards(r.holdings, r.nodes, r.partition)
            account_id, state, start_s, end_s = account_ids[r.account], r.state.value, r.start_s or 0, r.end_s or 0
            jobs.append((
                job_key, cluster_id, r.job_id, account_id, project_at(account_id, end_s - 1), user_ids.get(r.user),
                r.name, r.job_class, state, start_s, r.submit_s, end_s, parts, "|".join(r.models) or asked,
                r.partition, r.time_limit_s, r.min_runtime_s, r.priority,
            ))  # fmt: skip
            runs.append((
                run_key, job_key, state, start_s, end_s, r.suspended_s, holdings, parts, held, awaits,
                ",".join(r.nodes), False, "",
            ))  # fmt: skip
            until_s = max(start_s, end_s - r.suspended_s)
            for model_id, share in by_model:
                charges.append(Charge(run_key, account_id, cluster, r.user, model_id, True, share, start_s, until_s))
            awaiting += awaits
        insert_rows(Job, JOB_COLUMNS, jobs)
        insert_rows(Run, RUN_COLUMNS, runs)
        self.charger.replace((), charges)
        return awaiting

    def _resolve(
        self, holdings: tuple[Holding, ...], nodes: tuple[str, ...], partition: str
    ) -> tuple[str, str, str, int, list[tuple[int, int]], bool]:
        by_name, is_known = self.inventory.resolve(holdings, nodes, partition)
        return (
            json.dumps(holdings),
            "|".join(holding.model for holding in holdings if holding.model),
            "|".join(filter(None, by_name)),
            sum(by_name.values()),
            [(self.inventory.model_id(name), parts) for name, parts in by_name.items() if parts],
            not is_known,
        )
