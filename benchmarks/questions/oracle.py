"""Works out each expected answer from raw rows or the pages' API routes, and never through the assistant.

A file has `[asker]` headings and lines of `question | spec`. A spec is the name of a method below, then words in any
order: a project or portfolio, a cluster, a model, a user (me, mate, other), a period (see `span_of`) and numbers.
It covers this quarter and all that the asker sees, unless it says otherwise. `says` takes a regular expression, and
`refuse` means that the question must be declined. Braces in a question hold one of `Records.placeholders`.
"""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import pandas as pd

from benchmarks.questions.expected import (
    CARD_HOURS,
    GPU_HOURS,
    MONEY,
    PERCENT,
    REFUSAL,
    AllOf,
    AnyOf,
    Duration,
    Expected,
    Figure,
    Ranking,
    Says,
    all_named,
    day,
    word,
)
from benchmarks.questions.records import Records, Spec, api, listed
from common import clock
from engine.units import DAY_S, HOUR_S

HOURS = {"gpu_hours": GPU_HOURS, "card_hours": CARD_HOURS}
UNITS = HOURS | {"cost": MONEY}


def totals(rows: pd.DataFrame, units: dict[str, str]) -> Expected:
    return AnyOf(Figure(rows[column].sum(), unit) for column, unit in units.items())


def ranking(values: "pd.Series[float]", spec: Spec) -> Expected:
    names = list(values.sort_values(ascending="least" in spec.words).index)
    return Ranking(names[: (spec.numbers or [1])[0]], names)


def time_of(at_s: float) -> Expected:
    return Says(f"{clock.moment(int(at_s)):%H:%M}")


class Oracle(Records):
    def expect(self, asker: str, text: str) -> Expected:
        kind, *words = text.split()
        if kind == "refuse":
            return REFUSAL
        if kind == "says":
            return Says(words[0])
        if kind == "each":
            first, second, *rest = words[1:]
            return AllOf(self.expect(asker, " ".join([words[0], name, *rest])) for name in (first, second))
        spec = self.read(asker, words)
        readings = [spec]
        if spec.period.endswith("d"):  # The last 7 days may end today or yesterday, or be 7 times 24 hours.
            start_s, now_s = spec.bounds
            today_s = clock.midnight_s(clock.today())
            for bounds in ((start_s - DAY_S, today_s), (start_s - DAY_S + now_s - today_s, now_s)):
                readings.append(replace(spec, exact=bounds))
        if spec.path == "Lab" and kind in ("use", "cardhours", "cost", "split", "top", "jobs", "preemptions"):
            readings += [replace(reading, with_unassigned=False) for reading in readings]
        return AnyOf(getattr(self, kind)(reading) for reading in readings)

    # Usage and money

    def use(self, spec: Spec) -> Expected:
        return totals(self.usage(spec), HOURS)

    def cardhours(self, spec: Spec) -> Expected:
        return totals(self.usage(spec), {"card_hours": CARD_HOURS if "unfunded" not in spec.words else ""})

    def cost(self, spec: Spec) -> Expected:
        return totals(self.usage(spec), {"cost": MONEY})

    def _grouped(self, spec: Spec) -> pd.DataFrame:
        by, columns = spec.words[0], ["cost"] if "cost" in spec.words else list(HOURS)
        if by not in ("day", "month"):
            rows = self.usage(spec)
            return (
                (rows[rows["path"].str.count("/") == 2] if by in ("project", "portfolio") else rows)
                .groupby(by)[columns]
                .sum()
            )
        starts = range(*spec.bounds, DAY_S)
        days = pd.DataFrame([self.usage(spec, (at_s, at_s + DAY_S))[columns].sum() for at_s in starts])
        return days.groupby([clock.moment(at_s).strftime("%F" if by == "day" else "%b") for at_s in starts]).sum()

    def top(self, spec: Spec) -> Expected:
        groups = self._grouped(spec)
        if spec.words[0] == "day":
            return AnyOf(day(date.fromisoformat(str(groups[column].idxmax()))) for column in groups.columns)
        return AnyOf(ranking(groups[column], spec) for column in groups.columns)

    def split(self, spec: Spec) -> Expected:
        """The three largest groups' figures."""
        groups = self._grouped(spec)
        return AnyOf(AllOf(map(Figure, groups[column].nlargest(3))) for column in groups.columns)

    def topjob(self, spec: Spec) -> Expected:
        jobs = self.usage(spec).groupby(["cluster", "job_id"])[["cost", "gpu_hours"]].sum()
        return AnyOf(word(jobs[column].sort_values().index[-1][1]) for column in jobs.columns)

    def price(self, spec: Spec) -> Expected:
        return Figure(self.prices_by_model[spec.filters["model"]], MONEY)

    def prices(self, spec: Spec) -> Expected:
        return AllOf(map(Figure, self.prices_by_model.values()))

    def weight(self, spec: Spec) -> Expected:
        return Figure(self.weights[spec.filters["model"]])

    def dearest(self, spec: Spec) -> Expected:
        return ranking(pd.Series(self.prices_by_model), spec)

    def quote(self, spec: Spec) -> Expected:
        cards, hours, count = spec.numbers
        held, model = cards * hours * count, spec.filters["model"]
        return AnyOf([Figure(held * self.weights[model], GPU_HOURS), Figure(held * self.prices_by_model[model], MONEY)])

    def afford(self, spec: Spec) -> Expected:
        cards, hours, count = spec.numbers
        balance, weight = self._balance(spec), self.weights[spec.filters.get("model", "A100")]
        if cards * hours * count * weight <= balance["remaining"] - balance["committed"]:
            return Says(r"\Ayes\b|\bcan afford")
        only_cheaper = "" if "model" in spec.filters else "|afford only the cheaper"
        return Says(rf"\Ano\b|\b(cannot|can't) afford{only_cheaper}")

    def statement(self, spec: Spec) -> Expected:
        rows = listed("statement-totals", period=spec.period_name, by="project")
        rows = [row for row in rows if spec.path == "Lab" or f"{row['name']}/".startswith(f"{spec.path}/")]
        return Figure(sum(row["cost"] for row in rows), MONEY)

    def centre(self, spec: Spec) -> Expected:
        rows = [row for row in listed("cost-centres") if f"{spec.path}/".startswith(f"{row['node']['path']}/")]
        return word(max(rows, key=lambda row: len(row["node"]["path"]))["name"])

    def awards(self, spec: Spec) -> Expected:
        return all_named([award["reference"] for award in listed("awards")])

    def cap(self, spec: Spec) -> Expected:
        (cap,) = listed("member-caps")
        return AnyOf([Figure(cap["percent"], PERCENT), Figure(cap["cap"])])

    # Balances and delivery

    def _balance(self, spec: Spec, route: str = "balances") -> dict[str, Any]:
        return next(row for row in listed(route, period=spec.period_name) if row["path"] == spec.path)

    def left(self, spec: Spec) -> Expected:
        return Figure(self._balance(spec)["remaining"])

    def budget(self, spec: Spec) -> Expected:
        return Figure(self._balance(spec)["budget"])

    def pace(self, spec: Spec) -> Expected:
        pace = self._balance(spec)["pace"]
        return AnyOf([Figure(100 * pace, PERCENT), Figure(pace, "(×|times)")])

    def spent(self, spec: Spec) -> Expected:
        balance = self._balance(spec)
        return Figure(100 * balance["used"] / balance["budget"], PERCENT)

    def committed(self, spec: Spec) -> Expected:
        balance = self._balance(spec)
        return Figure(balance["committed"]) if balance["committed"] else Says("no time limit|nothing|unknown")

    def runout(self, spec: Spec) -> Expected:
        runs_out = self._balance(spec)["outlook"]["runs_out"]
        return day(date.fromisoformat(runs_out)) if runs_out else Says(r"\blasts?\b|spent|ran out")

    def rank(self, spec: Spec) -> Expected:
        projects = pd.DataFrame(listed("balances", kind="project")).query("budget > 0")
        projects = projects.set_index(projects["path"].str.split("/").str[-1])
        return ranking(projects[spec.words[0].replace("left", "remaining")], spec)

    def owed(self, spec: Spec) -> Expected:
        return Figure(self._balance(spec, "delivery")["owed"])

    def delivered(self, spec: Spec) -> Expected:
        row = self._balance(spec, "delivery")
        return AnyOf([Figure(row["delivered"]), AllOf([Figure(100 * row["of_owed"], PERCENT), Figure(row["owed"])])])

    # Jobs and the queue

    def _jobs(self, spec: Spec, state: str = "") -> pd.DataFrame:
        jobs = spec.within(self.job_rows, "submit_s") if spec.period else spec.pick(self.job_rows)
        return jobs[jobs["state"] == state] if state else jobs

    def jobs(self, spec: Spec) -> Expected:
        if spec.words != ["failed"]:
            return Figure(len(self._jobs(spec, *spec.words)))
        ended = spec.within(self.runs, "end_s")  # A failure belongs to the day of its submission, or of its end.
        kinds = (["failed"], ["failed", "node_failed"])
        return AnyOf(Figure(rows["state"].isin(kind).sum()) for rows in (self._jobs(spec), ended) for kind in kinds)

    def named(self, spec: Spec) -> Expected:
        return all_named(list(self._jobs(spec, *spec.words)["job_id"]))

    def myjobs(self, spec: Spec) -> Expected:
        mine = replace(spec, filters={"user": "researcher"})
        running, waiting = (list(self._jobs(mine, state)["job_id"]) for state in ("running", "waiting"))
        return all_named(running) if running else AnyOf([Figure(0), all_named(waiting)])

    def lastjob(self, spec: Spec) -> Expected:
        return word(self._jobs(spec)["job_id"].iloc[-1])

    def oldest(self, spec: Spec) -> Expected:
        waiting = self._jobs(spec, "waiting")  # A requeued job has waited since its submission, or since its last run.
        since = waiting["id"].map(self.runs.groupby("key")["end_s"].max()).fillna(waiting["submit_s"])
        return AnyOf([word(waiting["job_id"].iloc[0]), word(waiting["job_id"].iloc[int(since.argmin())])])

    def longestqueue(self, spec: Spec) -> Expected:
        cards = self._jobs(spec, "waiting").groupby("cluster")["cards"]
        return AnyOf([ranking(cards.size().astype(float), spec), ranking(cards.sum(), spec)])

    def asking(self, spec: Spec) -> Expected:
        return Figure(self._jobs(spec, "waiting")["cards"].sum())

    def preemptions(self, spec: Spec) -> Expected:
        runs = spec.within(self.runs, "end_s").query("state == 'preempted'")
        return AnyOf([Figure(len(runs)), Figure(runs["key"].nunique())])

    def wait(self, spec: Spec) -> Expected:
        jobs = self.job_rows.assign(start_s=self.job_rows["id"].map(self.runs.groupby("key")["start_s"].min()))
        jobs["wait_s"] = jobs["start_s"] - jobs["submit_s"]
        waits = [spec.within(jobs, column)["wait_s"] for column in ("submit_s", "start_s")]
        return AnyOf(Duration(float(middle)) for wait in waits for middle in (wait.median(), wait.mean()))

    def idlejobs(self, spec: Spec) -> Expected:
        return AnyOf(word(str(row["job"])) for row in api("operations/idle")["tables"]["jobs"]["rows"][:3])

    def job(self, spec: Spec) -> Expected:
        example, fact = spec.words
        job = self.job_rows[self.job_rows["job_id"] == self.placeholders[example]].iloc[0]
        runs = self.runs[self.runs["key"] == job["id"]]
        usage = self.usage(Spec(filters={"job_id": job["job_id"]}), (0, clock.now_s()))
        limit_s = job["time_limit_s"]
        match fact:
            case "cost" | "use":
                return totals(usage, UNITS if fact == "cost" else HOURS)
            case "state":
                return Says(
                    {"completed": "completed|finished", "waiting": "wait"}.get(job["state"], "is running|: running")
                )
            case "user" | "project":
                return word(job[fact])
            case "gpus":
                return Figure(job["cards"], r"(×|(GPU|card|[AH]100)(?!-))")
            case "node":
                return all_named(runs["nodes"].iloc[-1].split(","))
            case "ran":
                return Duration((runs["end_s"] - runs["start_s"]).sum())
            case "waited":
                return Duration(runs["start_s"].min() - job["submit_s"])
            case "began":
                return AnyOf(map(time_of, runs["start_s"]))
            case "limit" | "end" if pd.isna(limit_s):
                return Says("no (time )?limit")
            case "limit":
                return Duration(limit_s)
            case "end":
                return time_of(runs["start_s"].max() + limit_s)
            case "why":
                return word(api(f"jobs/{job['id']}")["reasons"][0]["text"].partition(". ")[0])
            case "start":
                start = api(f"jobs/{job['id']}")["expected_start"]
                return Says(start[11:16] if start else "likely start|unknown|no estimate|not known|cannot")
            case "busy":
                return Figure(100 * api(f"job-reports/{job['id']}")["utilization"], PERCENT)
            case "stopped":
                return AllOf([time_of(runs.query("state == 'preempted'")["end_s"].max()), Says("preempted")])
        raise ValueError(f"A job has no fact {fact!r}.")

    # Clusters

    def _machines(self, spec: Spec) -> pd.DataFrame:
        nodes = pd.DataFrame(api("operations/fragmentation")["tables"]["nodes"]["rows"])
        return replace(spec, path="Lab").pick(nodes)

    def _open_runs(self, spec: Spec) -> pd.DataFrame:
        return spec.pick(self.runs[self.runs["end_s"].isna()])

    def holding(self, spec: Spec) -> Expected:
        return Figure(self._open_runs(spec)["cards"].sum())

    def cards(self, spec: Spec) -> Expected:
        if spec.words == ["held"]:
            return self.holding(spec)
        return Figure(self._machines(spec)[{"all": "cards", "free": "free", "sick": "degraded"}[spec.words[0]]].sum())

    def nodes(self, spec: Spec) -> Expected:
        return Figure(len(self._machines(spec)), "(node|machine)")

    def downnodes(self, spec: Spec) -> Expected:
        return all_named(list(self.node_rows.query("state != 'up'")["name"]))

    def nodemodel(self, spec: Spec) -> Expected:
        return Says(self.node_rows.set_index("name")["model"][spec.words[0]])

    def onnode(self, spec: Spec) -> Expected:
        runs = self._open_runs(spec)
        return all_named(list(runs[runs["nodes"].str.contains(spec.words[0])]["job_id"]))

    def mode(self, spec: Spec) -> Expected:
        return Says(next(row["mode"] for row in listed("clusters") if row["name"] == spec.filters["cluster"]))

    def fragmented(self, spec: Spec) -> Expected:
        specs = spec.pick(pd.DataFrame(api("operations/fragmentation")["tables"]["specs"]["rows"]))
        return AllOf(
            [Says("fragment|strand|shape|free"), AnyOf(map(Figure, {*specs["stranded"], specs["free"].max()}))]
        )

    def utilization(self, spec: Spec) -> Expected:
        """The share of cards that were held, or how busy they were, as the cockpit's overview has them."""
        start_s, end_s = spec.bounds
        days = {"from": clock.moment(start_s).date(), "to": (clock.moment(end_s) - timedelta(seconds=1)).date()}
        figures = api("operations/overview", cluster=spec.filters["cluster"], **days)["figures"]
        shares = [row["value"] for row in figures if row["name"] != "Availability" and isinstance(row["value"], float)]
        installed = self._machines(spec)["cards"].sum() * (end_s - start_s) / HOUR_S
        shares.append(self.usage(spec)["card_hours"].sum() / installed)
        return AnyOf(Figure(100 * share, PERCENT) for share in shares)

    def moment(self, spec: Spec) -> Expected:
        fact, time = spec.words
        then = api("moment", cluster=spec.filters["cluster"], at=f"{spec.first_day}T{time}")
        if fact in ("free", "held"):
            return AllOf([Says(time), Figure(then[fact])])
        return AllOf([Says(time), Figure(sum(row.get("copies", 1) for row in then[fact]))])
