"""What can be asked, and the slots that each measure honours. A query with any other slot is declined."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from assistant.query import SLOTS, Query
from engine.jobs import JobClass

COMPARABLE = ("project", "user", "job", "cluster", "model", "period", "state")
RANKING = ("order", "limit", "above", "below")


@dataclass(frozen=True, slots=True)
class Measure:
    label: str
    about: str
    function: str  # In `assistant.topics`. It is imported when asked for, as some need pandas.
    slots: str = ""  # "quarter" is a period that must be a quarter.
    by: str = ""
    figures: str = ""
    states: str = ""
    worst: str = "most"  # The end of a ranking that "worst" means, if either is worse.

    def takes(self, slot: str) -> bool:
        listed = {"by": self.by, "figure": self.figures, "state": self.states} | dict.fromkeys(RANKING, self.by)
        return bool(listed[slot]) if slot in listed else slot in self.slots.replace("quarter", "period").split()


_JOB = "job project user cluster model gpus job_class"
_JOBS = "project user cluster model node gpus job_class"
_ENDED = "completed failed cancelled timeout preempted node_failed stopped"
_HARDWARE = "cluster model node"
_COCKPIT = "project cluster model period"
_PLACES = "cluster model"

# fmt: off
MEASURES = {
    # One job
    "status": Measure("job status", "A job's state, owner, cards, nodes and times", "job.status", _JOB,
        figures="wait runtime", states=f"waiting running {_ENDED}"),
    "waiting": Measure("why it waits", "Why a job waits, or waited at a moment", "waiting.why", f"{_JOB} at"),
    "start": Measure("start", "When a job will start, and its place in line", "waiting.start", _JOB),
    "remedies": Measure("what would help", "What would start a job sooner", "waiting.remedies", _JOB),
    "stopped": Measure("why it stopped", "What stopped a job", "job.stopped", f"{_JOB} period", states=_ENDED),
    "finish": Measure("finish", "When a job ended, or must end", "job.finish", _JOB),
    "job_cost": Measure("job cost", "What a job held and cost", "job.cost", _JOB),
    "efficiency": Measure("job efficiency", "How well a job used its cards", "job.efficiency", _JOB),
    # Many jobs
    "queue": Measure("jobs", "The jobs that wait or run, now or at a moment", "job_lists.queue", f"{_JOBS} at",
        by="job project user cluster model reason class", figures="jobs cards wait runtime",
        states="waiting running"),
    "jobs": Measure("jobs", "The jobs of a period, counted or listed", "job_lists.history", f"{_JOBS} period",
        by="job project user cluster state class", figures="jobs cards newest share runtime wait",
        states=f"submitted started ran {_ENDED}"),
    "job_report": Measure("jobs by use", "Jobs ranked by what they held, cost or left idle", "job_lists.report",
        "project user cluster model job_class period", by="job", figures="card_hours cost idle utilization"),
    "preemptions": Measure("preemptions", "Runs that were preempted", "job_lists.preemptions",
        "project user cluster model period", by="project user cluster job"),
    # Budgets
    "balance": Measure("balance", "Budget, use, what is left and pace, in GPU-hours", "balances.balance",
        "project quarter model", by="project portfolio", figures="remaining budget used share share_left pace"),
    "runs_out": Measure("forecast", "When budgets run out, and what will go unused", "balances.runs_out",
        "project quarter", by="project portfolio", states="short spent lasts"),
    "spending": Measure("usage", "GPU-hours charged, card-hours held and their cost in money", "usage.usage",
        "project user cluster model period", by="project portfolio user model cluster account day week month",
        figures="gpu_hours card_hours cost share daily", states="funded unfunded"),
    "delivery": Measure("delivery", "What projects were owed and were delivered", "delivery.delivery",
        "project period", by="project portfolio", figures="share owed delivered shortfall asked",
        states="starved little_demand", worst="least"),
    "quote": Measure("quote", "What new jobs would cost, and whether the budget covers them", "prices.quote",
        "project cluster model gpus hours count"),
    "rates": Measure("rates", "A card-hour's price and weight", "prices.rates", "cluster model period", by="model",
        figures="price weight", worst=""),
    "ledger": Measure("ledger", "Grants, transfers and refunds", "planning.ledger", "project period",
        states="grant transfer refund adjustment carry_over"),
    "statement": Measure("statement", "What was billed for a month or a quarter", "billing.statement",
        "project period cost_centre award", by="cost_centre award project"),
    "awards": Measure("awards", "What is spent and left of funders' awards", "billing.awards", "project award"),
    "member_caps": Measure("members' caps", "Members' caps, and what is left of them", "billing.member_caps",
        "project user"),
    "moves": Measure("suggested moves", "Transfers that would help projects which run out", "planning.moves"),
    "supply": Measure("supply", "The GPU-hours that healthy cards can give", "planning.supply", "quarter"),
    "requests": Measure("requests", "Requests for time that await a decision", "planning.requests", "project"),
    "rounds": Measure("funding rounds", "Calls for proposals, with their deadlines", "planning.rounds", "quarter"),
    "maintenance": Measure("maintenance", "Scheduled maintenance", "planning.maintenance", f"{_PLACES} period"),
    "projects": Measure("projects", "The projects or portfolios in a branch", "projects.projects", "project",
        by="project portfolio"),
    "members": Measure("members", "Who has a role on a project", "projects.members", "project",
        states="owner lead member viewer"),
    "limits": Measure("project settings", "A project's cap on cards, and what happens once it is spent",
        "projects.limits", "project"),
    # Cards
    "free": Measure("free cards", "Cards that no job holds, now or at a moment", "cards.free",
        f"{_HARDWARE} at gpus", by="cluster model node", worst="least"),
    "held": Measure("held cards", "Cards that jobs hold, now or at a moment", "cards.held", f"{_HARDWARE} at",
        by="cluster model node", figures="held share"),
    "hardware": Measure("hardware", "The installed nodes and cards", "cards.hardware", _HARDWARE,
        by="cluster model node", figures="installed nodes", worst=""),
    "idle": Measure("idle cards", "Why cards are free or idle, now or at a moment", "cards.idle",
        f"{_HARDWARE} at gpus"),
    "idle_jobs": Measure("idle jobs", "The jobs that hold idle cards now", "cards.idle_jobs",
        "project user cluster model", by="job user project"),
    "overview": Measure("clusters now", "Held, free and sick cards, and the queue", "cards.overview", _PLACES),
    "sick": Measure("health", "Nodes and cards that are out of service", "health.sick", _HARDWARE),
    "outages": Measure("outages", "Nodes that went down in a period", "health.outages", f"{_HARDWARE} period"),
    "readings": Measure("readings", "Cards' latest temperature and power", "health.readings", _HARDWARE,
        by="card", figures="temperature power"),
    "fragmentation": Measure("fragmentation", "What scattered cards block, and the repack that would help",
        "repacking.fragmentation", "job cluster model"),
    # The cockpit
    "occupancy": Measure("occupancy", "Occupancy and availability of the cards", "cockpit.occupancy",
        f"{_PLACES} period", by=_PLACES, figures="occupancy availability", worst="least"),
    "utilization": Measure("utilization", "How active held cards were", "cockpit.utilization", f"{_COCKPIT} user",
        by="project user cluster model", worst="least"),
    "idle_time": Measure("idle time", "Card-hours that were held but idle", "cockpit.idle_time", f"{_COCKPIT} user",
        by="project user cluster model", figures="idle idle_rate idle_cost"),
    "waste": Measure("losses", "Where capacity was lost", "cockpit.waste", f"{_PLACES} period",
        states="down fragmented head_of_line quota kept no_demand"),
    "waits": Measure("waits", "How long jobs waited to start", "cockpit.waits", f"{_COCKPIT} user gpus job_class",
        by="project cluster class spec", figures="median p90 mean longest gave_up"),
    "tokens": Measure("tokens", "Tokens served, and the cost of a million", "cockpit.tokens", _COCKPIT),
    "actions": Measure("what to do", "What is most worth doing", "reports.actions", "period"),
    "brief": Measure("the brief", "What was promised and wasted in a month or a quarter", "reports.brief", "period"),
    "advice": Measure("what enforcing would stop", "Runs that were advised to stop", "reports.advice",
        "cluster period", by="project user"),
    "buy": Measure("buy or rent", "Whether to buy, rent or retire hardware, which takes a replay", "general.buy"),
    "scorecard": Measure("scorecard", "Before and after budgets were enforced", "reports.scorecard", "cluster"),
    # Words
    "setting": Measure("settings", "A cluster's settings. The text is a setting's name, or one of: mode, policy, "
        "protection, grace, debug, interactive, idle", "settings.setting", "cluster text"),
    "define": Measure("the manual", "What a term means, or how to do something", "manual.look_up", "text"),
    "help": Measure("help", "What can be asked", "general.abilities"),
    "thanks": Measure("thanks", "Thanks", "general.thanks"),
    "change": Measure("a change", "Any request to change something, which is refused", "general.no_changes", "text"),
}
# fmt: on


def misfit(query: Query) -> tuple[str, str] | None:
    """The first slot that the measure cannot honour, and why."""
    if (measure := MEASURES.get(query.measure)) is None:
        return "measure", f"Choose a measure from: {', '.join(MEASURES)}."
    choices: dict[str, Sequence[str]] = {
        "by": measure.by.split(),
        "figure": measure.figures.split(),
        "state": measure.states.split(),
        "order": ["most", "least"],
        "job_class": list(JobClass),
        "compare": list(COMPARABLE),
    }
    for slot, value in query.given().items():
        if slot not in ("measure", "compare", "against") and not measure.takes(slot):
            return slot, f'"{measure.label.capitalize()}" takes no {slot.replace("_", " ")}.'
        if slot in choices and value not in choices[slot]:
            return slot, f'For {measure.label}, "{slot}" is one of: {", ".join(choices[slot])}.'
        if slot in RANKING and not query.by:
            return slot, "Say what to rank: projects or users, for example."
    if query.period and "quarter" in measure.slots and not re.fullmatch(r"\d{4}Q[1-4]", query.period):
        return "period", f'"{measure.label.capitalize()}" is for a whole quarter.'
    if bool(query.compare) != bool(query.against) or (query.compare and not getattr(query, query.compare)):
        return "compare", "A comparison needs a slot with its first value, and the second value."
    return misfit(sides(query)[1]) if query.compare else None


def sides(query: Query) -> list[Query]:
    """The two queries of a comparison, or else the one."""
    plain = replace(query, compare="", against="")
    return [plain, Query.parse(plain.given() | {query.compare: query.against})] if query.compare else [plain]


def catalogue() -> str:
    """How to write a query, for a language model or an agent."""
    lines = ["Slots:", *(f"- {name}: {about}" for name, about in SLOTS.items()), "Measures, with the slots they take:"]
    for name, measure in MEASURES.items():
        lists = {"by": measure.by, "figure": measure.figures, "state": measure.states}
        slots = [slot.replace("quarter", "period (a quarter)") for slot in measure.slots.split()]
        slots += [f"{slot} ({values.replace(' ', '|')})" for slot, values in lists.items() if values]
        lines.append(f"- {name}: {measure.about}. {', '.join(slots)}".strip())
    return "\n".join([*lines, f"With by, a measure also takes {', '.join(RANKING)}."])
