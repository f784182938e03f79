"""The demo's raw rows, and the words by which a question's spec picks some of them."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from typing import Any

import pandas as pd
from django.test import Client

from budgets.models import Rate, Segment, TreeNode
from budgets.quarters import Quarter
from common import clock
from engine.units import CARD, HOUR_S
from people.models import User
from scheduler_bridge.models import Job, Run

OWN_PROJECT, MEMBERS = "ocr", ("researcher", "team-lead")


@cache
def client_of(username: str) -> Client:
    client = Client(HTTP_HOST="127.0.0.1")
    client.force_login(User.objects.get(username=username))
    return client


@cache
def api(route: str, **query: Any) -> Any:
    response = client_of("admin").get(f"/api/v1/{route}/", query)
    if response.status_code != 200:
        raise LookupError(f"{route} {query}: {response.content.decode()[:300]}")
    return response.json()


def listed(route: str, **query: Any) -> list[dict[str, Any]]:
    return list(api(route, page_size=1000, **query)["results"])


def _frame(rows: Any, *plain: str, **renamed: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows.values_list(*plain, *renamed.values()), columns=[*plain, *renamed])
    frame["project"] = frame["path"].str.split("/").str[-1]
    frame["portfolio"] = frame["path"].str.split("/").str[1]
    frame["cards"] = frame["parts"] / CARD
    return frame


def span_of(period: str) -> tuple[date, date] | None:
    """The first and last day of q1 (last quarter), m0 (this month), w1 (last week), d2 (two days ago) or 7d."""
    today = clock.today()
    if recent := re.fullmatch(r"(\d+)d", period):
        return today - timedelta(days=int(recent[1]) - 1), today
    if not re.fullmatch(r"[qmwd]\d", period):
        return None
    if period[0] == "q":
        quarter = Quarter.current().plus(-int(period[1]))
        return quarter.first_day, quarter.last_day
    then = pd.Period(today, period[0].upper()) - int(period[1])
    return then.start_time.date(), then.end_time.date()


@dataclass
class Spec:
    path: str = "Lab"
    filters: dict[str, str] = field(default_factory=dict)
    period: str = ""
    numbers: list[int] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    exact: tuple[int, int] | None = None
    with_unassigned: bool = True  # "The lab" may or may not take in the accounts that belong to no project.

    @property
    def first_day(self) -> date:
        return (span_of(self.period or "q0") or (date.min,))[0]

    @property
    def bounds(self) -> tuple[int, int]:
        if self.exact:
            return self.exact
        first, last = span_of(self.period or "q0") or (date.min, date.max)
        return clock.midnight_s(first), min(clock.midnight_s(last + timedelta(days=1)), clock.now_s())

    @property
    def period_name(self) -> str:
        return f"{self.first_day:%Y-%m}" if self.period.startswith("m") else str(Quarter.containing(self.first_day))

    def pick(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.path != "Lab" or not self.with_unassigned:
            rows = rows[(rows["path"] + "/").str.startswith(self.path + "/")]
        for column, value in self.filters.items():
            rows = rows[rows[column] == value]
        return rows

    def within(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        return self.pick(rows[rows[column].between(*self.bounds, inclusive="left")])


class Records:
    def __init__(self) -> None:
        self.paths = dict(TreeNode.objects.values_list("name", "path"))
        # The demo has one rate for each model, which never changes.
        self.weights = {rate.model.name: rate.weight_milli / 1000 for rate in Rate.objects.all()}
        self.prices_by_model = {rate.model.name: (rate.price_milli or 0) / 1000 for rate in Rate.objects.all()}
        self.node_rows = pd.DataFrame(listed("nodes"))
        columns = ["run_id", "cluster", "user", "funded", "parts", "start_s", "end_s", "is_open"]
        self.segments = _frame(Segment.objects, *columns, path="project__path", model="model__name")
        self.segments.loc[self.segments["is_open"], "end_s"] = clock.now_s()
        names = {"path": "project__path", "cluster": "cluster__name", "user": "user__name"}
        columns = ["id", "job_id", "state", "parts", "submit_s", "time_limit_s"]
        self.job_rows = _frame(Job.objects.order_by("submit_s"), *columns, **names)
        names = {name: f"job__{column}" for name, column in names.items()} | {"key": "job_id", "job_id": "job__job_id"}
        columns = ["id", "state", "parts", "start_s", "end_s", "nodes"]
        self.runs = _frame(Run.objects.order_by("start_s"), *columns, **names, model="model_names")
        self.segments["job_id"] = self.segments["run_id"].map(self.runs.set_index("id")["job_id"])
        self.placeholders = self._placeholders()

    def _placeholders(self) -> dict[str, str]:
        jobs = self.job_rows.drop_duplicates("job_id", keep=False)
        runs = self.runs.groupby("key")
        once = jobs[jobs["id"].map(runs.size()) == 1]
        long = once[once["id"].map(runs["end_s"].max().fillna(clock.now_s()) - runs["start_s"].min()) > HOUR_S]
        own, others = f"project == '{OWN_PROJECT}'", "project == 'pretraining'"
        stopped = jobs[jobs["id"].isin(self.runs.query("state == 'preempted'")["key"])]
        examples = {
            "running": pd.concat([jobs, long]).query(f"{own} and state == 'running'"),
            "waiting": jobs[~jobs["id"].isin(self.runs["key"])].query(f"{own} and state == 'waiting'"),
            "done": long.query(f"{own} and state == 'completed'"),
            "preempted": stopped.query(own),
            "hidden": pd.concat([jobs, long]).query(f"not {own} and state == 'running'"),
        }
        found = {name: rows["job_id"].iloc[-1] for name, rows in examples.items()} | {"absent": "987654"}
        found["mate"] = jobs.query(f"{own} and user not in {MEMBERS}")["user"].mode()[0]
        found["other"] = self.job_rows.query(others)["user"].mode()[0]
        for back in range(7):
            then = Spec(period=f"d{back}").first_day
            found |= {f"d{back}": f"{then.day} {then:%B}", f"iso{back}": str(then)}
            found[f"m{back}"] = f"{Spec(period=f'm{back}').first_day:%B}"
            found[f"q{back}"] = Spec(period=f"q{back}").period_name
        return found

    def read(self, asker: str, words: list[str]) -> Spec:
        spec = Spec(self.paths[OWN_PROJECT] if asker in MEMBERS else "Lab")
        for word in words:
            if word in self.paths:
                spec.path = self.paths[word]
            elif word in self.prices_by_model:
                spec.filters["model"] = word
            elif word in set(self.node_rows["cluster"]):
                spec.filters["cluster"] = word
            elif word in ("me", "mate", "other"):
                spec.filters["user"] = self.placeholders.get(word, "researcher")
            elif span_of(word):
                spec.period = word
            elif word.isdigit():
                spec.numbers.append(int(word))
            else:
                spec.words.append(word)
        return spec

    def usage(self, spec: Spec, bounds: tuple[int, int] | None = None) -> pd.DataFrame:
        start_s, end_s = bounds or spec.bounds
        rows = spec.pick(self.segments.query(f"end_s > {start_s} and start_s < {end_s}"))
        if "unfunded" in spec.words:
            rows = rows[~rows["funded"]]
        held = rows["cards"] * (rows["end_s"].clip(upper=end_s) - rows["start_s"].clip(lower=start_s)) / HOUR_S
        priced = held * rows["model"].map(self.prices_by_model).astype(float)
        charged = held * rows["model"].map(self.weights).astype(float) * rows["funded"]
        return rows.assign(card_hours=held, gpu_hours=charged, cost=priced, funded_cost=priced * rows["funded"])
