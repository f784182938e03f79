"""Turns a question into a query, or says which of its words has no place in one."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from assistant.asker import Asker
from assistant.definitions import terms_in
from assistant.manual_index import passages_for
from assistant.measures import COMPARABLE, MEASURES, RANKING, misfit
from assistant.passages import stems_of
from assistant.query import LATEST, ME, NUMBERS, OURS, Query
from assistant.understanding import forms
from assistant.understanding.rules import HARMLESS, RULES, Rule
from assistant.understanding.tagging import Tag, Tagged
from assistant.understanding.words import near
from budgets.statements.months import last_ended
from common import clock

GROUPS = {
    kind: kind for kind in ("project", "portfolio", "user", "model", "cluster", "node", "account", "class", "spec")
}
GROUPS |= {
    "day": "day",
    "week": "week",
    "month": "month",
    "reason": "reason",
    "by_state": "state",
    "member": "user",
    "cost_centre": "cost_centre",
    "award": "award",
    "who": "user",
}
ORDERS = ("most", "least", "worst", "best")
# Where a figure differs from its measure.
WORST = {"shortfall": "most", "remaining": "least", "share_left": "least", "budget": "least"}
OF_PLACES = ("queue", "waits", "free", "held", "occupancy", "utilization")  # Here "where" is which cluster.
OF_JOBS = ("queue", "status", "waiting", "start", "remedies")
FILTERS = ("project", "user", "cluster", "node", "model", "period", "at")
# No question is about two of these at once, unless it compares them.
RIVALS = ({"waiting", "running", "failed", "completed", "cancelled", "timeout"}, {"funded", "unfunded"})


class Declined(Exception):
    """Its text is for the asker."""


@dataclass(frozen=True, slots=True)
class Reading:
    query: Query
    slips: dict[str, str] = field(default_factory=dict)
    is_of_site: bool = False  # It asks about every project, which the asker may not see.


def read(asker: Asker, question: str, before: Query | None = None) -> Reading:
    tagged = Tagged(asker, question)
    text = " ".join(tagged.words)
    typed = " ".join(tagged.typed)
    if " " in text and any(forms.ORDER_TO_ACT.match(words + " ") for words in (text, typed)):
        return Reading(Query(measure="change", text=text))
    if terms_in(text):
        return Reading(Query(measure="define", text=text), tagged.slips)
    has_slots = any(tag.slots for tag in tagged.tags)
    is_of_a_term = re.match(r"what is an? ", text) and sum(bool(tag.senses) for tag in tagged.tags) <= 2
    if (is_of_a_term or forms.CONCEPT.search(typed)) and not has_slots:
        return Reading(Query(measure="define", text=typed))
    try:
        query = _first_reading(asker, tagged, before)
    except Declined:
        # The manual knows nothing of this site's names and dates.
        is_named = any(tag.slots and not re.fullmatch(forms.ANY_QUARTER, tag.text) for tag in tagged.tags)
        is_of_records = re.match(r"(can|may) (i|we) (see|get|have|afford)", text)
        is_task = forms.OF_A_TASK.search(text) and passages_for(set(stems_of(typed)))
        if is_named or not (is_task or (any(map(forms.HOW_TO.search, (text, typed))) and not is_of_records)):
            raise
        return Reading(Query(measure="define", text=typed))
    return Reading(query, tagged.slips, any("site" in tag.senses for tag in tagged.tags))


def _first_reading(asker: Asker, tagged: Tagged, before: Query | None) -> Query:
    try:
        return _Reader(asker, tagged, tagged.tags, before).query()
    except Declined:
        for tags in (tagged.in_second_senses(), tagged.without_remarks()):
            if tags != tagged.tags and any(set(tag.senses) - HARMLESS - {"me"} for tag in tags):
                with suppress(Declined):
                    return _Reader(asker, tagged, tags, before).query()
        raise


class _Reader:
    def __init__(self, asker: Asker, tagged: Tagged, tags: list[Tag], before: Query | None) -> None:
        self.asker, self.tagged, self.before = asker, tagged, before
        self.tags = tags
        if unknown := [tag.text for tag in self.tags if tag.is_unknown]:
            raise Declined(self._unknown(unknown))
        self.senses = {sense for tag in self.tags for sense in tag.senses}
        if "ambiguous" in self.senses:
            name = self._words_of("ambiguous")
            raise Declined(f'Several things are called "{name}". Say which, as in "project {name}" or "user {name}".')
        self.slots = self._slots()

    def query(self) -> Query:
        if follow_up := self._follow_up():
            return follow_up
        senses, objections = self.senses | self._marks(), []
        for rule in (rule for rule in RULES if rule.is_met_by(senses)):
            slots, unplaced = self._under(rule, senses)
            if unplaced:
                words = self._words_of(min(unplaced))
                objection = (
                    f'I read that as a question about {MEASURES[rule.measure].label}, where "{words}" has no place.'
                )
            elif wrong := misfit(query := _query(rule.measure, slots)):
                words = next((tag.text for tag in self.tags if wrong[0] in tag.slots), "")
                objection = f'I could not use "{words}". {wrong[1]}' if words else wrong[1]
            else:
                return query
            objections.append((len(unplaced), objection))
        raise Declined(
            min(objections, key=lambda item: item[0])[1] if objections else "I cannot tell what that asks for."
        )

    def _unknown(self, words: list[str]) -> str:
        listed = ", ".join(f'"{word[:40]}"' for word in list(dict.fromkeys(words))[:4])
        alike = near(words[0], list(self.tagged.names.known))
        return (
            f"I could not place {listed}: I know no such word, and no such project, user, job or cluster that you "
            "can see." + (f' Did you mean "{alike[0]}"?' if alike else "")
        )

    def _words_of(self, sense: str) -> str:
        return next((tag.text for tag in self.tags if sense in tag.senses), sense)

    def _slots(self) -> dict[str, Any]:
        slots: dict[str, Any] = {}
        for tag in self.tags:
            for slot, value in tag.slots.items():
                if slots.setdefault(slot, value) != value:
                    if "compare" in slots or slot not in COMPARABLE:
                        raise Declined(f'I could not use "{tag.text}". I compare two things at most, of one kind.')
                    slots |= {"compare": slot, "against": value}
        if "compare" in self.senses and "compare" not in slots:
            dated = next((tag.text for tag in self.tags if "period" in tag.slots), "")
            if (first := self.tagged.times.counterpart(dated)) and re.search(f"(than|to|with|vs) {dated}", self._text):
                slots |= {"period": first, "compare": "period", "against": slots["period"]}
        if "count" in slots and "hours" not in slots and self.senses & {*ORDERS, "latest"}:
            slots["limit"] = slots.pop("count")
        if "job" in slots and "submit" in self.senses and "why" in self.senses:  # "I submitted 12 an hour ago. Why…"
            slots = {slot: value for slot, value in slots.items() if slot not in ("period", "at")}
        return slots

    @property
    def _text(self) -> str:
        return " ".join(self.tagged.words)

    def _marks(self) -> set[str]:
        """The senses in upper case, which say what is filled in and what came before."""
        marks, before = {slot.upper() for slot in self.slots}, self.before
        if self.slots.get("period") == str(clock.today()) and "past" not in self.senses and "use" not in self.senses:
            marks.discard("PERIOD")
        is_elsewhere = self.senses & {"jobs", "we", "site", "budget", "anywhere"} or marks & {"PROJECT", "USER", "NODE"}
        is_short = sum(bool(tag.senses) for tag in self.tags) <= 3 and not self.senses & {"gpu", "me", *GROUPS}
        if before:
            marks.add(f"AFTER_{before.measure.upper()}")
            if (
                before.job
                and not is_elsewhere
                and (self.senses & {"it", "job", "help"} or (is_short and not marks & {"CLUSTER", "MODEL", "PERIOD"}))
            ):
                marks |= {"AFTER_JOB", "ONE"}
            elif before.measure in OF_JOBS and "it" in self.tagged.words and not is_elsewhere:
                marks.add("ONE")
        is_any_job = self.senses & {*ORDERS, "median", "mean"} or re.search(
            r"\b(which|what|an?|any|each) job", self._text
        )
        if "JOB" in marks or ("job" in self.senses and not is_any_job):
            marks.add("ONE")
        if re.search(r"\b(how many|number of) (jobs|runs) ", self._text):
            marks.add("COUNTED")
        if re.fullmatch(r"\d{4}(Q\d|-\d\d)", self.slots.get("period", "")):
            marks.add("BILLABLE")
            marks |= {"ENDED"} if self.slots["period"] <= str(last_ended()) and "-" in self.slots["period"] else set()
        model = next((tag.text for tag in self.tags if "model" in tag.slots), "gpu")
        if re.search(rf"\b(an?|one|1|single|per) {re.escape(model)} ", f"{self._text} ") and "HOURS" not in marks:
            marks.add("UNIT")
        return marks

    def _under(self, rule: Rule, senses: set[str]) -> tuple[dict[str, Any], set[str]]:
        """The slots if this rule were the one, and the senses that it leaves with no place."""
        measure, slots = MEASURES[rule.measure], self.slots | rule.slots_for(senses)
        unplaced = self.senses - rule.placed
        if "me" in senses and "me" not in rule.also.split() and "user" not in slots:
            slots["user"] = ME
            unplaced.discard("me")
        if "we" in senses and measure.takes("project") and not slots.keys() & {"project", "user", "job"}:
            slots["project"] = OURS
        if measure.takes("job"):
            self._choose_job(slots, senses)
            if "job" in slots and slots["job"] != LATEST:
                unplaced.discard("me")
        elif "state" in slots:
            self._compare_states(slots, measure.states.split())
        if not measure.takes("period") and slots.get("period") == str(clock.today()) and "PERIOD" not in senses:
            del slots["period"]
        if "ever" in senses and measure.takes("period"):
            unplaced.discard("ever")
            slots.setdefault("period", f"2000-01-01..{clock.today()}")
        if "past" in senses and measure.takes("at") and not measure.takes("job") and "at" not in slots:
            unplaced |= {"past"} if self._words_of("past") in ("was", "were", "did", "had") else set()
        groups = (self.senses & GROUPS.keys()) - set(rule.also.split()) - (set() if measure.by else rule.placed)
        if "where" in senses and senses & {*ORDERS} and not groups and rule.measure in OF_PLACES:
            groups, unplaced = {"cluster"}, unplaced - {"where"}
        if rule.measure == "spending" and not groups and re.search(r"(most|least) used (gpu|card)", self._text):
            groups = {"model"}
        _rank(slots, unplaced, groups, self.senses, rule.measure)
        if slots.get("figure") == "pace":
            _direct_pace(slots, self.senses)
        if rule.measure == "statement" and "latest" in senses:
            slots.setdefault("period", str(last_ended()))
        self._inherit(slots, rule.measure)
        self._choose_group(slots, rule.measure)
        return slots, unplaced

    def _choose_group(self, slots: dict[str, Any], measure: str) -> None:
        """Where did it go? Into a portfolio's projects, or to a project's users."""
        if measure == "spending" and "by" not in slots and self.senses & {"where", "breakdown", "why"}:
            named = self.asker.projects_by_name().get(slots.get("project", "").casefold())
            is_one = named[0].kind == "project" if named else self.asker.tree().projects().count() == 1
            slots["by"] = "project" if "user" in slots or not is_one else "user"

    def _choose_job(self, slots: dict[str, Any], senses: set[str]) -> None:
        if "job" in slots:
            slots.pop("state", None)
            if slots.get("user") == ME:  # The answer names its owner.
                del slots["user"]
        elif "latest" in senses:
            slots["job"] = LATEST
            if described := re.search(
                r"(?:last|latest|recent) (failed|completed|cancelled|preempted|running) ", self._text
            ):
                slots["state"] = described[1]
            else:
                slots.pop("state", None)
        elif self.before and "AFTER_JOB" in senses:
            slots["job"] = self.before.job
            slots.pop("state", None)
            slots.pop("user", None)

    def _compare_states(self, slots: dict[str, Any], states: list[str]) -> None:
        for rivals in RIVALS:
            if slots["state"] in rivals and (others := sorted((self.senses & rivals) - {slots["state"]})):
                # More than two values make a state that no measure has, so the question is declined.
                against = " and ".join([*others, *filter(None, [slots.get("against")])])
                slots |= {"compare": "state", "against": against}

    def _inherit(self, slots: dict[str, Any], measure: str) -> None:
        """ "What did that cost?" is about what the last question was about."""
        before, is_fresh = self.before, self.senses & {"we", "me", "site", "anywhere"} or "job" in slots
        refers = "it" in self.senses or self.tagged.words[0] == "and" or sum(bool(t.senses) for t in self.tags) <= 2
        if before and refers and not is_fresh:
            for slot in FILTERS:
                value = getattr(before, slot)
                is_replaced = slot in slots or slot == slots.get("by") or (slot in ("period", "at") and self._is_dated)
                if value and not is_replaced and not misfit(_query(measure, {slot: value})):
                    slots[slot] = value

    @property
    def _is_dated(self) -> bool:
        return "now" in self.senses or bool(self.slots.keys() & {"period", "at"})

    def _follow_up(self) -> Query | None:
        """ "And in October?" asks the last question again, with what this one changes."""
        senses, before = self.senses - {"it", "which", "hello", "thanks", "gpu", "breakdown"}, self.before
        figures = {"cost", "card_hours", "gpu_hours"}
        changes = {*GROUPS, *ORDERS, *figures, "me", "we", "job", "compare", "anywhere"}
        is_whole = self.tagged.words[:1] in (["which"], ["who"], ["list"]) or self.senses & {"many", "much"}
        if before is None or senses - changes or is_whole or not (senses - {"job"} or self.slots):
            return None
        slots = {name: value for name, value in before.given().items() if name not in ("measure", "compare", "against")}
        stale = {
            "job": (*FILTERS, "state"),
            "period": ("at",),
            "at": ("period",),
            "project": ("user",),
            "node": FILTERS,
        }
        for slot in self.slots:
            slots = {name: value for name, value in slots.items() if name not in stale.get(slot, ())}
            if slots.get("by") == slot:
                slots = {name: value for name, value in slots.items() if name not in ("by", *RANKING)}
        if "compare" in senses and len(self.slots) == 1 and (slot := next(iter(self.slots))) in slots:
            slots |= {"compare": slot, "against": self.slots[slot]}
        else:
            slots |= self.slots
        slots |= {"figure": min(senses & figures)} if senses & figures else {}
        slots |= {"user": ME} if "me" in senses else {"project": OURS, "user": ""} if "we" in senses else {}
        slots |= {"cluster": ""} if "anywhere" in senses else {}
        unplaced = senses - {*figures, *HARMLESS, "me", "job"}
        if groups := senses & GROUPS.keys():
            slots.pop("by", None)
        if senses & set(ORDERS):
            slots.pop("order", None)
        _rank(slots, unplaced, groups, senses, before.measure)
        query = _query(before.measure, slots)
        if not unplaced and not misfit(query):
            return query
        with suppress(Declined):  # It may be a short question of its own.
            self.before = None
            if self.senses - HARMLESS or "job" in self.slots:
                return self.query()
        raise Declined(wrong[1] if (wrong := misfit(query)) else "I cannot tell what that asks for.")


def _rank(slots: dict[str, Any], unplaced: set[str], groups: set[str], senses: set[str], name: str) -> None:
    """Places the words that group, rank and compare."""
    measure = MEASURES[name]
    groups = groups - {"who"} or groups
    groups = groups - {"member"} if "user" in groups else groups
    if len(groups) == 1 and measure.by:
        by = GROUPS[sense := next(iter(groups))]
        slots["by"] = "project" if sense == "who" and by not in measure.by.split() else by
        unplaced -= {sense, "who", "member", "breakdown"} if by == "user" else {sense, "who", "breakdown"}
    elif measure.by:
        unplaced |= groups
    orders = senses & set(ORDERS)
    orders -= set() if measure.worst else {"worst", "best"}
    orders -= {"best"} if name == "spending" else set()  # Neither much use nor little is best.
    if measure.by and (len(orders) == 1 or orders == {"most", "worst"}):
        worst = WORST.get(slots.get("figure", ""), measure.worst)
        best = "least" if worst == "most" else "most"
        if "order" not in slots or orders & unplaced:
            slots["order"] = {"worst": worst, "best": best}.get(order := max(orders), order)
        unplaced -= orders
    if "job" in measure.by.split() and slots.keys() & {*RANKING}:
        slots.setdefault("by", "job")
    if "compare" in slots:
        unplaced -= {"compare", "more", "or"}
        if slots.get("by", slots["compare"]) == slots["compare"] or groups == {"who"}:  # Both sides are given whole.
            slots.pop("by", None)
            slots.pop("order", None)
    elif "by" in slots and "more" not in senses:
        unplaced.discard("compare")


def _direct_pace(slots: dict[str, Any], senses: set[str]) -> None:
    """Furthest behind is the least pace, and to be ahead is to be above an even burn."""
    if "lagging" in senses and "order" in slots:
        slots["order"] = "least" if slots["order"] == "most" else "most"
    elif "by" in slots and "order" not in slots and senses & {"fast", "lagging"}:
        slots.setdefault("above" if "fast" in senses else "below", 1)


def _query(measure: str, slots: dict[str, Any]) -> Query:
    return replace(Query(measure=measure), **{slot: NUMBERS.get(slot, str)(value) for slot, value in slots.items()})
