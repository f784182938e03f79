"""Every English word that the rules know. A question with any other is declined.

Phrases are parted by commas. In a phrase, `a/b` is either word, and `a?` may be left out. The longest phrase wins.
A word that a project might be called, such as "training" or "research", must never be filler by itself: the name of a
project that is hidden from the asker would then be dropped unseen.
"""

from collections.abc import Iterator
from itertools import product

_GPU = "gpu/gpus/card/cards/accelerator/accelerators"
_TEAM = "project/team/group/account/portfolio/department/org"
_TEAMS = "projects/teams/groups"
_BE = "is/are/was/were/am"
_BUDGET = "budget/budgets/allocation/allocations/quota/funding/credits/hours"

# The senses of each phrase, joined by spaces.
SENSES = {
    # Kinds of question
    "why": "why, how come, what gives, reason, reasons, cause, causes, caused, causing, because, explain, what for",
    "when": "when, what/which time/date, by when, how soon, date, at what point",
    "when future": "eta, estimate, estimated, expected/expect/likely to?",
    "how_long": "how long, duration, how much time, runtime, run time, elapsed, how old",
    "how_long future": "how much longer, how many more days, how many days/weeks",
    "many": "how many, number of, count",
    "much": "how much, amount",
    "which": "which, what, list, any, anything, whichever",
    "who": "who, whose, whom, anyone, anybody, someone, somebody",
    "where": "where",
    "how_to": "how do/can/should/would/could/does i/we/you/one/someone, how to, where do/can/should i/we, is it "
    "possible",
    "status": "status, state, doing, going on, up with, happening, details, info, information, summary, overview, look/"
    "looks/looking like?, summarize, summarise, stand, standing, situation, progress, rundown, snapshot, shape",
    "happened": "happened, happen, went wrong, go wrong",
    # Whose
    "me": "i, my, mine, myself, by/for/and/about/just/only me, personally, my own",
    "we": f"we, our, ours, us, my/our own? whole/entire? {_TEAM}, my/our lab/people/folks",
    "we project": f"my/our {_TEAMS}",
    "it": f"it, its, that, this, they, them, their, those, these, he, she, his, her, the/this/that {_TEAM}, same",
    "site": "everyone, everybody, the? whole/entire lab/company/organization/organisation/org/site, lab/company/site "
    f"wide, the lab/company/organization/organisation/site, all the? {_TEAMS}, sitewide, org wide, across the board",
    "anywhere": "the/our/this whole/entire? cluster/system/fleet, all the/our? clusters, anywhere, everywhere, fleet, "
    "cluster/fleet wide",
    # When
    "past": "did, was, were, had, been, already, ago",
    "future": "will, going to, gonna, upcoming, planned, scheduled, soon, next, coming up?, ever going to",
    "now": "now, currently, right now, at the/this moment, at present, presently, as of now, at this point/time, live",
    "lately": "recently, lately, overnight, last night, this morning/afternoon, earlier, just now, ages, forever, "
    "for a while, for so long, so long, too long, all day/morning/night, for hours/days/ages",
    "latest": "last, latest, newest, most recent/recently, recent, previous",
    "quarter_end": "the? end/rest/remainder of the/this? quarter, quarter 's? end, eoq, before the quarter "
    "ends/closes, "
    "before/until/till/through the? end of the/this? quarter, before/until/till quarter end, the whole/entire/full "
    "quarter",
    "ever": "ever, all time, of all time",
    # Kinds of thing
    "project": f"project, team, group, {_TEAMS}, subprojects, sub projects",
    "portfolio": "portfolio, portfolios, department, departments, division, divisions",
    "user": "user, users, person, people, researcher, researchers, individual, individuals, teammate, teammates",
    "user use": "consumer, consumers, spender, spenders",
    "model": f"model, models, gpu/card/hardware/accelerator type/types/model/models, type/types/kind/kinds of {_GPU}, "
    "which/each/per/by gpu",
    "cluster": "cluster, clusters",
    "node": "node, nodes, machine, machines, server, servers, host, hosts, box, boxes",
    "account": "account, accounts",
    "day": "by/each/which/what day, daily, day by day, days, day, over time, trend",
    "per_day": "per/a day, daily average/rate/burn, average daily",
    "week": "by/per/each/which/what week, weekly, week by week",
    "month": "by/per/each/which/what month, monthly, month by month",
    "reason": "by reason, main/top/commonest reason/reasons, most common reason/reasons",
    "class": "job? class/classes, job type/types",
    "spec": "spec, specs, by job? size/shape",
    "by_state": "by state/status/outcome",
    "job": "job, jobid, job id/number, experiment, workload, pod, submission, training job/run, the/this/that run",
    "job me": "my run/training/experiment, my training run/job",
    "job me latest": "my last/latest/previous run, my most recent run",
    "jobs": "jobs, runs, experiments, workloads, pods, submissions, training jobs/runs, stuff",
    "gpu": "gpu, gpus, card, cards, accelerator, accelerators, compute, resources, hardware, capacity, graphics "
    f"{_GPU}",
    # Ranking
    "most": "most, top, highest, heaviest, greatest, max, maximum, peak, rank, ranked, ranking, leaderboard, main, "
    "sorted, sort, mostly, fastest, quickest",
    "most big": "biggest, largest",
    "most how_long": "longest, oldest",
    "most busy": "busiest, fullest",
    "most use": "hogging, hog, hogs, hogged",
    "most heat": "hottest",
    "least": "least, lowest, fewest, bottom, lightest, slowest",
    "least big": "smallest",
    "least how_long": "shortest",
    "least cost": "cheapest, cheaper",
    "least busy": "quietest, emptiest",
    "worst": "worst, poorest",
    "best": "best",
    "first": "first, soonest, earliest",
    "compare": "compare, compared, comparing, comparison, vs, versus, against, relative to, difference, than",
    "compare more": "more, less, higher, lower, bigger, larger, fewer than, up or down, increase/decrease from",
    "or": "or",
    "not": "not, no, never, nothing, none",
    "breakdown": "breakdown, break down, broken down by, split, distribution, break it/that down",
    "share": "percent, percentage, %, fraction, share, proportion, ratio, portion",
    "mean": "average, mean, on average",
    "median": "median, typical, typically, usual, usually, p50, normally",
    "p90": "p90, 90th percentile",
    # Amounts
    "gpu_hours": "by/which? gpu hours/h, weighted gpu? hours, weighted",
    "card_hours": "card hours/h, raw card/gpu? hours, raw, unweighted gpu? hours",
    "hours": "hours, gpu/compute time, time, credits, compute hours",
    "hour": "hour, per/an/one hour/h, hourly, per/each? gpu/card hour",
    "cost": "cost, costs, costing, costed, money, dollars, dollar, $, €, £, euros, bill, billed, bills, invoice, pay, "
    "paid, paying, expensive, costly, expense, expenses, worth, cash, chargeback",
    "most cost": "priciest, costliest, dearest",
    "use": "use, used, uses, usage, consume, consumed, consumes, consumption, burn, burned, burnt, ate, eaten, eating, "
    "spend, spent, spends, spending, charged, charge, charges, gone/went/go/burned/burnt through, used up, racked up, "
    "consuming, burning, logged, clocked",
    "gpu use": "by gpu usage/use/time/consumption",
    "using": "using, in use, being used, hold, holds, holding, held, occupied, occupying, taken, taking up, tied up",
    "go": "go, went, gone",
    "budget": "budget, budgets, budgeted, allocation, allocations, allowance, funding, funds, allotment, allotted",
    "quota": "quota, quotas",
    "allocated": "allocated, assigned, given",
    "left": "left, remaining, remain, remains, balance, balances, leftover, left over, unspent, headroom, remainder",
    "have": "have/has got, own",
    "me have": "do i have, i have got?",
    "we have": "do we have, we have got?",
    "pace": "pace, pacing, burn/spend/spending rate, burn down, burndown, how fast/quickly",
    "runs_out": "run/runs/running/ran out of?, run/runs/running dry/short/low, runway, exhaust, exhausted, deplete, "
    "depleted, depletion, runout, be gone, hit zero, short of/on time/hours/budget, at risk, in trouble, overspend, "
    "overspending, go/going over, exceed, blow, blow through, burn through, low on",
    "spent": f"over budget, overspent, overdrawn, overdraft, out of {_BUDGET}, in the red, exceeded, blown, "
    f"spent/used/exhausted all/up? their whole/entire? {_BUDGET}, already run/ran out of?, have/has run out of?",
    "lasts": "on track/course/target, enough, make it, lasts, will it/they last, last us/me, hold out, sufficient, "
    f"{_BUDGET} last, going to last",
    "forecast": "forecast, forecasts, forecasted, projected, projection, outlook, predicted",
    "rate_so_far": "at this/our/the current/present/recent? rate/pace, at current rate/pace, if we keep going/this up?",
    "underspend": "underspend, underspending, underspent, underusing, under spend/spending/budget, go/going unused, "
    "surplus, leave/leaving unused, to spare, slack",
    "funded": "funded",
    "unfunded": "unfunded, borrowed, borrowing, preemptible, for free",
    "price": "price, prices, priced, pricing, rate, rates, rate card, tariff, price list",
    "weight": "weight, weights, weighting, multiplier, weigh, weighs, count as/for, counts as/for",
    "afford": "afford, affordable, quote, fit in/within, cover, covers",
    "would": "would, if, suppose, planning, plan to, want to run/launch/submit/train, need, needs, needing",
    "owed": "owed, owe, promised, entitled, entitlement, due, fair share",
    "delivered": "delivered, delivery, deliver, delivering, served, receive, received, receiving, impact",
    "get": "get, got, getting, gets",
    "shortfall": "shortfall, short, shortchanged, short changed, behind, gap",
    "starved": "starved, starving, underserved, under served/delivered, asked and/but did not get, not get/getting/got "
    "what they/it were/was/are? owed/promised, not get/getting their fair? share",
    "little_demand": "did not ask, not asking",
    "asked": "asked/ask for, requested, demand, wanted, want, asking for, requesting",
    "ledger": "ledger, ledger entries, transactions, budget changes/history",
    "transfer": "transfer, transfers, transferred",
    "refund": "refund, refunds, refunded",
    "grant": "grant, grants, granted",
    "carry_over": "carry/carried over, carryover",
    "adjustment": "adjustment, adjustments",
    "moves": "suggested/recommended moves/transfers, rebalance, reallocate, should we/i move/transfer/shift, "
    "moves/transfers do/would you suggest/recommend",
    "supply": "supply, overfunded, oversubscribed, overcommitted",
    "requests": "request, requests, top up/ups, topup, topups, approval, approvals, my decision, inbox",
    "round": "round, rounds, proposal, proposals, deadline, call for proposals",
    "open": "open, close, closes, outstanding, awaiting",
    "maintenance": "maintenance, maintenance window/windows",
    "member": "member, members, membership, has/have access, belongs/belong to, works/work on, role, roles",
    "lead": "lead, leads, leader, pi, in charge, manages, manager, team/project lead/leads",
    "owner": "owner, owners, owns, responsible",
    "limit": "limit, limits, cap, caps, capped, allowed, threshold, restrictions, at once, at a time",
    # Jobs
    "waiting": "waiting, pending, queued, stuck, blocked, in the? queue/line, holding up, held up, on hold, blocking, "
    "queuing, queueing, delayed, hold up, holdup, backlog",
    "wait": "wait, waits, waited, wait/waiting/queue/queueing time/times",
    "queue": "queue, queues, line, squeue, queue length/depth/size",
    "place": "position, place, ahead of, in front of, how far, ahead of me/us, in front of me/us",
    "running": "running, active, executing, in progress, in flight",
    "run": "run, launch, train",
    "run past": "ran",
    "start": "start, starts, starting, begin, begins, get scheduled, be scheduled, kick off, start time, get/getting "
    f"{_GPU}, being/getting scheduled, launching",
    "start past": "started, began",
    "submit": "submit, submitted, launched, kicked off, sent",
    "finish": "finish, finishes, end, ends, complete, done, end/finish time, finishing",
    "completed": "finished, completed, ended, succeeded, succeed, successful, successfully, success",
    "time_limit": "time limit, walltime, wall time, time left/remaining",
    "failed": "fail, failed, fails, failing, failure, failures, crash, crashed, crashes, crashing, errored, error",
    "cancelled": "cancelled, canceled",
    "timeout": "timed/time out, timeout, timeouts, hit their/its/the time limit/limits",
    "preempted": "preempt, preempted, preempting, preemption, preemptions, evicted, eviction, evictions, bumped, "
    "kicked, kicked out, requeued",
    "stopped": "killed, kill, stop, stopped, die, died, dead, terminated, interrupted, restarted, aborted, disappeared",
    "gave_up": "gave/give/given up, abandoned",
    "protected": "protected, protection, safe, guaranteed, minimum/min runtime, minimum run time",
    "sooner": "sooner, faster, quicker, speed up, speed it up, jump the queue, unstuck, unblock, hurry",
    "help": "help, helps, tips, advice, options, suggestions, suggest, recommend, recommendations, what "
    "can/should/could "
    "i/we do/change, fix, improve, remedy, remedies, worth doing, priorities, focus on, attention",
    "fewer": f"fewer {_GPU}, smaller, another model",
    "make": "make, making",
    "wrong": "wrong, problem, problems, issue, issues, matter, trouble",
    "efficient": "efficient, efficiency, efficiently, how well, well, performing, performance, properly, effectively",
    "inefficient": "inefficient, slow, underutilized, under utilized, underused, poorly",
    "memory": "memory, vram",
    "times": "how often, how many times, times",
    # Cards
    "free": "free, available, spare, empty, unallocated, unoccupied, vacant, room, space, not in use, up for grabs",
    "idle": "idle, idling, idled, idleness, unused, doing nothing, not being? used, sitting around, not doing "
    "anything, "
    "not using their/its, without using them",
    "busy": "busy, full, loaded, load, crowded, congested, packed",
    "low": "low",
    "installed": "installed, inventory, size, how big/large, exist, consist of",
    "sick": "sick, unhealthy, degraded, broken, faulty, bad, down, offline, drained, draining, cordoned, out of "
    "service, "
    "unavailable, faults, xid, ecc, errors",
    "healthy": "healthy, health, up, online, working, ok, okay, fine, in service, alright",
    "outage": "outage, outages, downtime, went/go/gone down, node/hardware failure/failures, incidents",
    "heat": "temperature, temperatures, temp, temps, hot, overheating",
    "power": "power, power draw, watts",
    "fragmentation": "fragmentation, fragmented, fragment, defragment, defrag, repack, repacks, repacking, scattered, "
    "stranded, deployable",
    "occupancy": "occupancy",
    "availability": "availability, uptime",
    "utilization": "utilization, utilized, utilize, utilizing, activity",
    "waste": "waste, wasted, wasting, wastes, wasteful, wastage",
    "loss": "loss, losses, lost, lose, losing, waterfall",
    "head_of_line": "head of line blocking?",
    "no_demand": "no demand, lack of demand",
    "tokens": "token, tokens, a/per/1? million/m/1m input/output? tokens",
    "scorecard": "scorecard, since/after we? started/began? enforcing/enforcement/enforce, enforcing/enforcement "
    "help/helped/work/worked, before and after enforcing/enforcement/enforce?",
    # Settings
    "mode": "mode, enforce, enforced, enforcing, enforcement, advise, observe, paused",
    "policy": "policy, scheduling policy/algorithm, placement policy?, scheduler, backend, slurm, kubernetes",
    "grace": "grace, grace period/time, warning, notice, to checkpoint",
    "debug": "debug, debugging, fast/debug lane",
    "interactive": "interactive, interactive? session/sessions",
    "batch": "batch",
    "setting": "setting, settings, configured, set to, default, configuration, config",
    "can": "can, may, able to",
    "before": "before, until, till",
    "hello": "hi, hello, hey, hiya, yo, greetings, good morning/afternoon/evening, morning, hi/hello/hey "
    "there/team/all",
    "thanks": "thanks, thank you, thanks a lot, thank you very/so much, thanks so much, many thanks, cheers, "
    "thanks in advance, much appreciated, appreciate it, great, perfect, cool, got it",
    "abilities": "what can/do you do/answer/know, what can i ask you?, who/what are you, how can you help me?, "
    "what can you help me? with, what kind/kinds/sort of questions can i ask/you",
    # Never placed. They are listed so that none is taken for a slip, and so that the answer can say what is wrong.
    "unsupported": "except, excluding, exclude, without, besides, apart from, other than, other, others, else, but "
    "not, "
    "outside, after, unless, minus, instead, twice, half, double, second, third, weekends, weekdays, per job/run/card",
}

FILLER = f"""
    a, an, the, of, in, on, at, to, for, from, by, with, within, into, as, and, so, also, too, then, about, around,
    is, are, am, be, being, do, does, have, has, having, could, should, might, 's, there, here, you, your, me, how,
    please, kindly, tell, show, give, display, print, see, view, check, find, find out, know, say, provide, report,
    pull up?, bring up, look up/at, get me, let me/us know/see, tell/show/give us, remind me, confirm, share with me/us,
    can/could/may i/we please? see/get/have/know/ask/check, can/could/would/will you, would you mind, mind telling me,
    i/we just? want/need/wanted/needed to know/see/check/understand/ask, i/we would like/love to? know/see/understand?,
    i need, i want, i was/am just? wondering/curious if/whether?, i wonder if/whether?, wondering, curious, whether,
    tell me if, check/know/see if, do you know, do you happen to know, any idea, any chance, i do not understand/get,
    i am trying to understand/see/find/figure/work out?, i am not sure, i forgot, i forget, i think, i guess, i see,
    i noticed, i have a quick? question, help me understand/see/find, can you help me?, out of curiosity/interest,
    quick question/one/check?, question, sorry, sorry to bother you, excuse me, apologies, just, really, actually,
    exactly, roughly, approximately, approx, basically, precisely, still, yet, again, anyway, even, only, very, quite,
    so far, to date, thus far, up to now, until now, overall, total, totals, in total, in all, all, altogether, sum,
    combined, together, whole, entire, each, every, per, across, during, over, under, inside, among, between, current,
    of/in which, some, one, ones, thing, things, figure, figures, numbers, number, stats, statistics, data, value,
    level, chart, graph, plot, table, name, names, named, called, id, ids, terms, in terms of, regarding, sitting, sit,
    sat, stood, lying, seem, seems, appear, like, but, though, um, hmm, oh, ah, ugh, lol, btw, fyi, asap, yes,
    yeah, right,
    ok so, okay so, or not, if any, if possible, if you can/could, when you get a chance/moment/second, on earth,
    the heck/hell, so many/much, out of, general, generally, in general, actual, keep, keeps, anymore, out there,
    for the/my/our/a board/finance/quarterly/monthly/weekly? report/review/meeting/deck/slides/presentation/update,
    for the? board/finance/cfo/director, for my boss/manager/advisor/records, i am new here, a bit, kind of, at all,
    that {_BE} there, come to, add up to, amount to, look like
"""

# Filler that something hidden might be called. Where a name may stand, it is an unknown word.
LIKE_NAMES = frozenset({"data", "stats", "statistics", "graph", "general", "value", "view", "display", "plot", "chart"})
# These come before a word for a kind of thing, so what follows is not a name even if something is called that.
DETERMINERS = frozenset({"which", "what", "each", "every", "per", "a", "an", "any", "top", "my", "our", "many", "much"})


def _expanded(phrases: str) -> Iterator[tuple[str, ...]]:
    for phrase in phrases.split(","):
        choices = [[*word.rstrip("?").split("/"), *([""] if word.endswith("?") else [])] for word in phrase.split()]
        yield from (tuple(filter(None, words)) for words in product(*choices))


PHRASES: dict[tuple[str, ...], tuple[str, ...]] = dict.fromkeys(_expanded(FILLER), ())
PHRASES |= {words: tuple(senses.split()) for senses, phrases in SENSES.items() for words in _expanded(phrases)}
LONGEST = max(map(len, PHRASES))
WORDS = list(dict.fromkeys(word for words in sorted(PHRASES, key=lambda w: not PHRASES[w]) for word in words))
