"""The whole queue in the order in which it would be served, were every job to start in its turn."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, zip_longest
from operator import itemgetter

from engine.scheduling.accounts import NOT_BEHIND, Account
from engine.scheduling.baselines import would_fund
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.express import lane_is_open, may_overdraw
from engine.scheduling.state import State


def is_funded(state: State, entry: Entry) -> bool:
    if promise := state.promises.get(entry.job.id):
        return promise.funded
    if not state.policy.keeps_contract:
        return would_fund(state, entry)
    return would_pay(state, entry)


def would_pay(state: State, entry: Entry) -> bool:
    """Under the contract, whether the job would be funded were it to start now."""
    if entry.shape.unfunded:
        return False
    return entry.always_charged or entry.can_fund(state.now_s) or may_overdraw(state, entry)


def queue_order(state: State, among: Iterable[Entry] | None = None) -> list[Entry]:
    """Promised, reserved and express jobs; then funded ones; then unfunded ones; last, those that cannot start."""
    entries = sorted(state.waiting.values() if among is None else among, key=by_key)
    ahead = [entry for entry in entries if entry.job.id in state.promises]
    rest = [entry for entry in entries if entry.ready and entry.job.id not in state.promises]
    unable = [entry for entry in entries if not entry.ready]
    if not state.policy.keeps_contract:
        return ahead + rest + unable
    lane_heads = {queue[0] for queue in state.queue.express.values() if lane_is_open(state, queue[0])}
    funded: dict[Account, list[Entry]] = defaultdict(list)
    unfunded: dict[Account, list[Entry]] = defaultdict(list)
    for entry in rest:
        if entry.exempt or entry in lane_heads or entry.job.id in state.reservations:
            ahead.append(entry)
        else:
            account = entry.best_option(state.now_s).account if entry.options else entry.account
            (funded if is_funded(state, entry) else unfunded)[account].append(entry)
    roots = [root for line in state.accounts.lines for root in line.roots]
    return ahead + _catching_up(funded) + _walk(roots, funded) + _walk(roots, unfunded) + unable


def _catching_up(queues: dict[Account, list[Entry]]) -> list[Entry]:
    """Take from the queues the jobs that projects behind need in order to catch up."""
    moved = []
    for account, queue in queues.items():
        if account.line[0] < NOT_BEHIND:
            measure = account.measure
            owed = measure.owed_after_lookahead()
            standing, taken = measure.line[0], 0
            while taken < len(queue) and standing < NOT_BEHIND:
                moved.append(((measure.place_at(standing), account.line, taken), queue[taken]))
                standing += queue[taken].shape.rate * account.holding_s / owed
                taken += 1
            del queue[:taken]
    return [entry for _, entry in sorted(moved, key=itemgetter(0))]


def _walk(siblings: list[Account], queues: dict[Account, list[Entry]]) -> list[Entry]:
    """Merge the siblings' lines by rank, which each job raises. Those with no entitlement follow, by turns."""
    entries: list[Entry] = []
    ranks: list[float] = []
    unentitled = []
    for account in siblings:  # They are in the order of their ids, which settles ties.
        line = _walk(account.children, queues) if account.children else queues.get(account, [])
        if not account.entitlement:
            unentitled.append(line)
        elif line:
            steps = [entry.shape.rate * account.lookahead_s / account.entitlement for entry in line[:-1]]
            ranks += accumulate(steps, initial=account.rank[0])
            entries += line
    by_rank = [entries[index] for index in sorted(range(len(ranks)), key=ranks.__getitem__)]
    return by_rank + [entry for turn in zip_longest(*unentitled) for entry in turn if entry]
