"""When a job that is submitted now would start, for each project, model and size.

Such jobs are too many to put in the queue. Each is watched from outside instead: it starts once its project's earlier
jobs that are no larger have, and cards for it are spare, open to its claim, or given to a job with a worse place.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from engine.actions import Action, ActionKind, Cause, Start
from engine.cluster import Node, Request
from engine.scheduling.accounts import Account
from engine.scheduling.claims import Claims
from engine.scheduling.machines import FREE, UNFUNDED, UNPROTECTED
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.tree import OTHER_MODELS
from engine.units import CARD

SIZES = (1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256, 512, 1024)
_OUT_OF_TURN = (Cause.LANE, Cause.EXEMPTION)
Place = tuple[Any, ...]  # A copy of an account's `line`. The least goes first.
_LAST: Place = (inf,)  # That of unfunded work.


def sizes_by_model(nodes: Iterable[Node]) -> dict[str, list[int]]:
    cards: dict[str, int] = defaultdict(int)
    for node in nodes:
        cards[node.model] += node.cards
    return {model: [*(size for size in SIZES if size < total), total] for model, total in cards.items() if total}


class Newcomers:
    """Follows one future. `starts` has, by project and model, a time for each of the sizes that have started."""

    def __init__(self, state: State, sizes: dict[str, list[int]]) -> None:
        self._since_s, self._sizes = state.now_s, sizes
        self._requests = {
            model: [Request(parts=size * CARD, models=(model,)) for size in its] for model, its in sizes.items()
        }
        self.starts: dict[tuple[str, str], list[int]] = {
            (account.id, model): [] for account in state.accounts.projects for model in sizes
        }
        self._keys = {machine.node.model: machine.node.model_key for machine in state.hardware.machines}
        self.waiting = list(self.starts)
        self._places = _places(state)
        # Since the last review, by model and cards: the worst place in line from which a job got them.
        self._served: dict[str, dict[int, Place]] = defaultdict(dict)

    def note(self, state: State, actions: Sequence[Action]) -> None:
        for action in actions:
            if isinstance(action, Start) and action.cause not in _OUT_OF_TURN:
                holder = state.running[action.job_id]
                entry, is_later = holder.entry, holder.entry.job.submit_s > self._since_s
                model = holder.places[0][0].node.model
                account = self._account(state, entry.account.id, model)
                in_turn = action.funded and state.policy.keeps_contract
                # Between two jobs of one place, the earlier goes first.
                place = (*(self._places[account.id, account.model] if in_turn else _LAST), is_later)
                served = self._served[model]
                served[entry.shape.cards] = max(place, served.get(entry.shape.cards, place))

    def review(self, state: State) -> None:
        claims, still = Claims(state.unprotected_runs.accounts, state.policy), []
        for project_id, model in self.waiting:
            account, times = self._account(state, project_id, model), self.starts[project_id, model]
            for request in self._requests[model][len(times) :]:
                shape = state.shapes.get(request, account.node.allowed_pools, 0, False, False)
                if not shape.layouts:
                    break
                if not self._would_start(state, claims, account, shape, model):
                    still.append((project_id, model))
                    break
                times.append(state.now_s)
        self.waiting, self._places = still, _places(state)
        self._served.clear()

    def _account(self, state: State, project_id: str, model: str) -> Account:
        """Where grants name models, a project has a place in the line of each."""
        account = state.accounts.of(project_id)
        if not (account.by_model and state.policy.keeps_contract):
            return account
        return account.by_model.get(self._keys[model], account.by_model[OTHER_MODELS])

    def _would_start(self, state: State, claims: Claims, account: Account, shape: Shape, model: str) -> bool:
        hardware, policy = state.hardware, state.policy
        funded = policy.keeps_contract and account.can_fund(state.now_s)
        if not ((funded or account.borrows or not policy.keeps_contract) and account.within_cap(shape.parts)):
            return False
        earlier = [
            other.cards
            for other, queue in state.queue.of(account).items()
            if other.mask & shape.mask and not other.unfunded and queue[0].job.submit_s <= self._since_s
        ]
        if min(earlier, default=inf) <= shape.cards:
            return False
        served = [worst for cards, worst in self._served[model].items() if cards >= shape.cards]
        if served and max(served) > (*(self._place(state, account, shape) if funded else _LAST), False):
            return True
        if hardware.may_fit(shape, FREE, hardware.everything):  # Without protection, it may even use reserved cards.
            return True
        if not funded or ActionKind.PREEMPT not in state.supported:
            return False
        allowed = state.unreserved(state.now_s + policy.default_min_runtime_s) & hardware.outside_reserve(shape)
        if hardware.may_fit(shape, UNFUNDED, allowed):
            return True
        if earlier or not hardware.may_fit(shape, UNPROTECTED, allowed):
            return False
        yielding = 0
        for weaker in claims.weaker_than(account):
            yielding |= state.unprotected_runs.machines_of(weaker)
        return hardware.may_fit(shape, UNPROTECTED, allowed & yielding)

    def _place(self, state: State, account: Account, shape: Shape) -> Place:
        """Its project's, which would have been owed more for as long as the newcomer has waited."""
        lag, *ranks = self._places[account.id, account.model]
        waited_s, account = state.now_s - self._since_s, account.measure
        more = min(account.share, account.demand + shape.rate) - min(account.share, account.demand)
        if more and account.catches_up and (account.owed or waited_s):
            owed = account.owed_after_lookahead() + more * (waited_s + account.lookahead_s)
            lag = min(lag, account.place_at((account.delivered + account.held * account.holding_s) / owed))
        return lag, *ranks


def _places(state: State) -> dict[tuple[str, str], Place]:
    accounts = (each for project in state.accounts.projects for each in (project, *project.by_model.values()))
    return {(each.id, each.model): (each.line[0], *map(tuple, each.line[1:])) for each in accounts}
