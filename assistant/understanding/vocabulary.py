"""Every English word that the rules know. A question with any other is declined.

Phrases are parted by commas. In a phrase, `a/b` is either word, and `a?` may be left out. The longest phrase wins.
"""

from collections.abc import Iterator
from itertools import product

from assistant.understanding.filler import FILLER

_GPU = "gpu/gpus/card/cards/accelerator/accelerators"
_TEAM = "project/team/group/account/portfolio/department/org"
_TEAMS = "projects/teams/groups"
_BUDGET = "budget/budgets/allocation/allocations/quota/funding/credits/hours"

# The senses of each phrase, joined by spaces.
SENSES = {
    # Kinds of question
    "why": "why, how come, what gives, reason, reasons, cause, causes, caused, causing, because, explain, what for, "
    "how so, for what reason, the deal with, explanation, behind that",
    "when": "when, what/which time/date, by when, how soon, date, at what point, what day, on what day, which day "
    "will, when exactly, how recently",
    "when future": "eta, estimate, estimated, expected/expect/likely to?, expect, anticipated",
    "how_long": "how long, duration, runtime, run time, elapsed, how old, how much run time, elapsed "
    "time, wall clock time?, length",
    "how_long past": "how long has/have, how many days/weeks/minutes did/has/have/was",
    "how_long future": "how much longer, how many more days, how many days/weeks, how many more hours/weeks",
    "many": "how many, number of, count",
    "much": "how much, amount",
    "which": "which, what, list, any, anything, whichever, whatever, which of, enumerate",
    "who": "who else, anyone else, who, whose, whom, anyone, anybody, someone, somebody",
    "where": "where",
    "how_to": "how do/can/should/would/could/does i/we/you/one/someone, how to, where do/can/should i/we, is it "
    "possible",
    "status": "tracking, tracking against, status, state, doing, going on, up with, happening, details, info, "
    "information, summary, overview, "
    "look/looks/looking like?, summarize, summarise, stand, standing, situation, progress, rundown, snapshot, shape, "
    "health check, update on, an/any update on?, latest on, story with, state of, how goes, recap, lowdown, picture, "
    "where do/does/are we/it stand/at, where things stand, tell me about, standings, faring",
    "happened": "happened, happen, went wrong, go wrong, happens, became of",
    # Whose
    "me": "me, i, my, mine, myself, by/for/and/about/just/only me, personally, my own",
    "we": f"and/about the whole? team/project/group, we, our, ours, us, my/our own? whole/entire? {_TEAM}, my/our "
    "lab/people/folks, my/our? "
    "crew/squad/students, we all, ourselves",
    "we project": f"my/our {_TEAMS}",
    "it": f"it, its, that, this, they, them, their, those, these, he, she, his, her, the/this/that {_TEAM}, same",
    "site": "everyone, everybody, the? whole/entire lab/company/organization/organisation/org/site, lab/company/site "
    f"wide, the lab/company/organization/organisation/site, all the? {_TEAMS}, sitewide, org wide, across the board, "
    "the? whole/entire portfolio/institute/place, all of us, across the lab/company/organization/org/site, all "
    "portfolios/users, total lab",
    "anywhere": "the/our/this whole/entire? cluster/system/fleet, all the/our? clusters, anywhere, everywhere, fleet, "
    "cluster/fleet wide, everything, on/across all clusters, any cluster, the farm, system wide, the/our "
    "infrastructure",
    # When
    "past": "did, was, were, had, been, already, ago",
    "future": "will, going to, gonna, upcoming, planned, scheduled, soon, next, coming up?, ever going to, going "
    "forward, ahead, from here, eventually, projected/expected/likely/set/about/due to, heading, headed, "
    "ending up",
    "now": "now, currently, right now, at the/this moment, at present, presently, as of now, at this point/time, "
    "live, at the minute, nowadays, as we speak, as of today, right this minute/second, immediately, right away, "
    "straight away, as it stands, at this instant",
    "lately": "recently, lately, overnight, last night, this morning/afternoon, earlier, just now, ages, forever, for "
    "a while, for so long, so long, too long, all day/morning/night, for hours/days/ages, suddenly, randomly, "
    "unexpectedly, a while, a long time, such a long time, these days, again and again",
    "latest": "last, latest, newest, most recent/recently, recent, previous, most recently, just submitted/launched",
    "quarter_end": "the? end/rest/remainder of the/this? quarter, quarter 's? end, eoq, before the quarter "
    "ends/closes, before/until/till/through the? end of the/this? quarter, before/until/till quarter end, the "
    "whole/entire/full quarter, by/at/to the? end of the/this? quarter, by/at quarter end, the quarter ends/closes, "
    "the quarter is over/out, through the quarter, out the quarter",
    "ever": "ever, all time, of all time",
    # Kinds of thing
    "project": f"project, team, group, {_TEAMS}, subprojects, sub projects, subproject, squads",
    "portfolio": "portfolio, portfolios, department, departments, division, divisions",
    "user": "user, users, person, people, researcher, researchers, individual, individuals, teammate, teammates, "
    "usernames, username, staff, employees, engineers, scientists, students",
    "who use": "consumer, consumers, spender, spenders, heavy users, offenders, offender",
    "model": f"model, models, gpu/card/hardware/accelerator type/types/model/models, type/types/kind/kinds of {_GPU}, "
    "which/each/per/by gpu type/types/model/models/kind?, gpu/card family/families/generation, by/per hardware",
    "cluster": "cluster, clusters",
    "node": "node, nodes, machine, machines, server, servers, host, hosts, box, boxes",
    "account": "account, accounts",
    "trend": "over time, trend, trends, trending",
    "day": "by/each/which/what day, daily, day by day, days, day, by date, each date, per date, day to day, timeline",
    "per_day": "per/a day, daily average/rate, average daily",
    "week": "by/per/each/which/what week, weekly, week by week, week over/on week, weeks",
    "month": "by/per/each/which/what month, monthly, month by month, month over/on month, months",
    "reason": "by reason, main/top/commonest reason/reasons, most common reason/reasons",
    "class": "job? class/classes, job type/types",
    "spec": "spec, specs, by job? size/shape",
    "by_state": "by state/status/outcome",
    "job": "job, jobid, job id/number, experiment, workload, pod, submission, training job/run, the/this/that run, "
    "task, batch job, slurm job, job no",
    "job me": "my run/training/experiment, my training run/job, my fine tune, my fine tuning job/run, my finetune, my "
    "script, my sweep, my session, my notebook",
    "job me latest": "my last/latest/previous run, my most recent run",
    "jobs": "jobs, runs, experiments, workloads, pods, submissions, training jobs/runs, stuff, tasks, sweep of?, fine "
    "tuning jobs/runs",
    "jobs many": "job count/counts",
    "node many": "node/server/machine count/counts",
    "vendor": "who makes/made/manufactures, vendor, vendors, manufacturer, maker, brand",
    "gpu": "gpu, gpus, card, cards, accelerator, accelerators, compute, resources, hardware, capacity, graphics "
    f"{_GPU}, silicon, chips, npus, npu, devices",
    # Ranking
    "most": "most, top, highest, heaviest, greatest, max, maximum, peak, rank, ranked, ranking, leaderboard, main, "
    "sorted, sort, mostly, leading, the bulk of, descending, ordered, order, "
    "heavy, highest to lowest, top ranked",
    "most speed": "fastest, quickest, the? most quickly/rapidly",
    "least speed": "slowest, the? most slowly",
    "most big": "biggest, largest",
    "most how_long": "longest, oldest",
    "most busy": "busiest, fullest, busier, fuller",
    "most use": "hogging, hog, hogs, hogged, hungriest, most active, most heavily used",
    "most heat": "hottest",
    "least": "least, lowest, fewest, bottom, lightest, minimum, ascending, least of all",
    "least big": "smallest",
    "least how_long": "shortest",
    "least cost": "cheapest, cheaper",
    "least busy": "quietest, emptiest, quieter, emptier",
    "worst": "worst, poorest, furthest, farthest, most badly",
    "best": "best",
    "first": "head/front/top of the? queue/line, first, soonest, earliest",
    "compare": "change, changed, compare, compared, comparing, comparison, vs, versus, against, relative to, "
    "difference, than, "
    "compares, stack/stacks up, side by side, as opposed to, change/changed from/between, differ, differs",
    "compare more": "more, less, higher, lower, bigger, larger, fewer than, up or down, increase/decrease from, grow, "
    "grew, grown, increased, decreased, dropped, rise, rose, fell, go/gone/went up",
    "or": "or",
    "not": "not, no, never, nothing, none, neither, nobody",
    "breakdown": "breakdown, break/breaks down/up, split up, broken down by, split, distribution, "
    "broken down, broken out, break out, grouped, group by, grouped by, distributed, itemize, itemized, spread, "
    "divided, divide, divides, shared out/between/among, apportioned, splits, mix",
    "share": "percent, percentage, %, fraction, share, proportion, ratio, portion, account/accounts/accounted for, "
    "what part, percentages, shares",
    "mean": "average, mean, on average, averaged, averaging",
    "median": "median, typical, typically, usual, usually, p50, normally, 50th percentile",
    "p90": "p90, 90th percentile, tail, 90 percentile, 90 % percentile",
    # Amounts
    "gpu_hours": "by/which? gpu hours/h, weighted gpu? hours",
    "gpu_hours use": "weighted usage/use/time/consumption/spend",
    "card_hours": "card hours/h, raw card/gpu? hours, raw, unweighted gpu? hours",
    "hours": "hours, gpu/compute time, time, credits, compute hours, gpu/compute credits, of compute, machine hours",
    "hour": "hour, per/an/one hour/h, hourly, per/each? gpu/card hour",
    "cost": "cost, costs, costing, costed, money, dollars, dollar, $, €, £, euros, pay, pays, paid, paying, "
    "expensive, costly, expense, expenses, worth, cash, in usd/dollars/money/euros, bucks, monetary, financial, "
    "financially, dollar amount/value/figure/terms, spend in dollars, price tag, set us/me back, damage, tab, eur, gbp",
    "most cost": "priciest, costliest, dearest, pricier, costlier, dearer",
    "cost bill": "bill, bills, billing",
    "use": "use, used, uses, usage, consume, consumed, consumes, consumption, burn, burned, burnt, ate, eaten, "
    "eating, spend, spent, spends, spending, charged, charge, charges, gone/went/go/burned/burnt through, used up, "
    "racked up, consuming, burning, logged, clocked, drawn, drew, draw, drain, drained from, chewed through/up, "
    "chewing through, eat, eats, eating up, ate up, eaten up, burns, burning/going/getting/got through, rack/racks up, "
    "get/gets/goes through, accrued, incurred, accumulated, debited, deducted, footprint, expenditure, log, clock",
    "gpu use": "by gpu usage/use/time/consumption",
    "using": "using, in use, being used, hold, holds, holding, held, occupied, occupying, taken, taking up, tied up, "
    "sitting on, occupy, occupies, hanging on to, tying up, reserved",
    "payer": "who pays/paid for, who is paying/billed for, who gets billed for",
    "go": "go, went, gone, goes, going, disappear, vanish",
    "budget": "budget, budgets, budgeted, allocation, allocations, allowance, funding, funds, allotment, allotted, "
    "pot, envelope",
    "quota": "quota, quotas",
    "allocated": "granted, allocated, assigned, funded with/for, given, allocate, awarded, handed out, "
    "set aside, earmarked",
    "left": "left, remaining, remain, remains, balance, balances, leftover, left over, unspent, headroom, remainder, "
    "still available, left to spend/use, to play with, in the tank/bank, unconsumed",
    "have": "have/has got, own",
    "me have": "do i have, i have got?",
    "we have": "do we have, we have got?",
    "pace": "pace, pacing, burn/spend/spending rate, burn down, burndown, how fast/quickly, run rate, on/off pace, "
    "velocity",
    "pace fast": "ahead of/on its/their/our? pace/schedule/plan, over/above its/their/our? pace, too fast/quickly, "
    "faster than planned/budgeted/expected, running hot on budget",
    "pace status": "ahead of? or behind of/on? its/their/our? pace/schedule/plan/budget?, behind or ahead of/on? "
    "its/their/our? pace/schedule/plan/budget?, over/above or under/below pace/budget, under or over pace/budget",
    "pace lagging": "behind/under/below its/their/our? pace/schedule/plan, behind on pace/spending, too slow/slowly, "
    "slower than planned/budgeted/expected",
    "runs_out": "run/runs/running/ran out of?, run/runs/running dry/short/low, runway, exhaust, exhausted, deplete, "
    "depleted, depletion, runout, be gone, hit zero, short of/on time/hours/budget, at risk, in trouble, overspend, "
    "overspending, go/going over, exceed, blow, blow through, burn through, low on, running/run out of "
    "time/hours/money/budget, dry up, overrun, overshoot, in danger of?, close/closest to running out, hit/reach "
    "their/its/our/the limit/budget, nearly/almost out, tapped out, need/needs more time/hours/budget, be "
    "exhausted/depleted/spent, be used up, need/needs a top up, exhausting, exhausts, depleting, close/closest/nearest "
    "to exhausting/depleting/empty/zero",
    "spent": f"over budget, overspent, overdrawn, overdraft, out of {_BUDGET}, in the red, exceeded, blown, "
    f"spent/used/exhausted all/up? their whole/entire? {_BUDGET}, already run/ran out of?, have/has run out of?, in "
    "overdraft, negative, fully spent, broke, maxed out, exhausted their/its/our budget/budgets, nothing left, no "
    "budget/hours left, gone over budget?",
    "lasts": "on track/course/target, enough, make it, lasts, will it/they last, last us/me, hold out, sufficient, "
    f"{_BUDGET} last, going to last, stay/staying within/under budget, within budget, get/see us through, carry us, "
    "going to be ok/okay/fine, be ok/okay/fine, survive, stretch",
    "forecast": "run out date, runout date, forecast, forecasts, forecasted, projected, projection, outlook, predicted",
    "rate_so_far": "at this/our/the current/present/recent? rate/pace, at current rate/pace, if we keep going/this "
    "up?, at this/that speed, if we continue/carry on?, if this/that continues, as things stand, current/recent "
    "trend/trends, at the rate we are going",
    "underspend": "leave/leaving budget/hours/time/money on the table, underspend, underspending, underspent, "
    "underusing, under spend/spending/budget, go/going unused, "
    "surplus, leave/leaving unused, to spare, slack, underspends, underuse, not using their/its "
    "budget/budgets/allocation, not spending, spare budget/hours, have/has spare, sitting on unused, lapse, expire",
    "funded": "funded",
    "unfunded": "unfunded, borrowed, borrowing, preemptible, for free, borrow, scavenged, opportunistic, without "
    "budget/funding",
    "price": "price, prices, priced, pricing, rate, rates, rate card, tariff, price list, cost/charge rate, going "
    "rate, rate sheet, billing rate/rates, do/does we/you charge, "
    "are/is we/you charging, go/goes for, charge/charged per, list/unit price",
    "weight": "weight, weights, weighted, "
    "how heavily, weighting, multiplier, weigh, weighs, count as/for, counts as/for, "
    "conversion rate/factor?, factor, exchange rate, weighted at/as",
    "afford": "afford, affordable, quote, fit in/within, cover, covers, room in the/our/my budget, have the budget, "
    "estimate the cost, fit",
    "would": "would, if, suppose, planning, plan to, want to run/launch/submit/train, need, needs, needing, were to, "
    "thinking of/about, hoping to, intend to, about to, want/like to do, wanted to run, considering, hypothetically, "
    "say i/we, assuming, require, requires, required",
    "owed": "owed, owe, promised, entitled, entitlement, due, fair share, guaranteed share, supposed to get/receive, "
    "should have got/gotten/received, promise, promises, entitlements",
    "owed get": "get/got/getting/gets/receive/received/receiving our/their/its/my full/fair? share/due",
    "delivered": "delivered, delivery, deliver, delivering, served, receive, received, receiving, impact, serve, "
    "serves, receives, fulfilled, fulfilment, fulfillment, verdict, honoured, honored",
    "get": "get, got, getting, gets, gotten, obtain, grab, find me",
    "shortfall": "shortfall, short, shortchanged, short changed, behind, gap, deficit, shorted, fell short, "
    "fall/falling short, missing out, missed out on?",
    "starved": "starved, starving, underserved, under served/delivered, asked and/but did not get, not "
    "get/getting/got what they/it were/was/are? owed/promised, not get/getting their fair? share, starvation, "
    "got/get/getting less than they/it were/was? owed/promised, did not get what they/it asked for",
    "little_demand": "did not ask, not asking",
    "asked": "asked/ask for, requested, demand, wanted, want, asking for, requesting, ask, asks, wants, demanded, "
    "request for",
    "ledger": "ledger, ledger entries, transactions, budget changes/history, movements, funding history/changes",
    "transfer": "transfer, transfers, transferred, moved",
    "refund": "refund, refunds, refunded, credited, credit back, reimbursed",
    "grant": "grant, grants",
    "carry_over": "carry/carried over, carryover",
    "adjustment": "adjustment, adjustments",
    "moves": "suggested/recommended moves/transfers, rebalance, reallocate, should we/i move/transfer/shift, "
    "moves/transfers do/would you suggest/recommend, suggest/recommend any/some? moves/transfers, reallocation, "
    "redistribute, move/shift time/hours/budget from, could we/i move/shift/reallocate, take time/hours from",
    "supply": "supply, overfunded, oversubscribed, overcommitted",
    "requests": "request, requests, top up/ups, topup, topups, approval, approvals, my decision, inbox, to "
    "approve/decide, need/needs my approval, decisions, decision, burst, bursts",
    "round": "round, rounds, proposal, proposals, deadline, call for proposals, applications, application, apply, "
    "funding round/rounds, planning round",
    "open": "open, close, closes, outstanding, awaiting, closing, undecided",
    "maintenance": "maintenance, maintenance window/windows, planned/scheduled downtime/outage/outages",
    "member": "member, members, membership, has/have access, belongs/belong to, works/work on, role, roles, "
    "colleagues, roster, access, part of, belong",
    "lead": "lead, leads, leader, pi, in charge, manages, team/project lead/leads, runs the project/team, heads, head "
    "of, led, principal investigator",
    "owner": "owner, owners, owns, responsible",
    "limit": "limit, limits, cap, caps, capped, allowed, threshold, restrictions, at once, at a time, ceiling, "
    "maximum number of, concurrently, simultaneously, quota on, restricted",
    # Jobs
    "waiting": "waiting, pending, queued, stuck, blocked, in the? queue/line, holding up, held up, on hold, blocking, "
    "queuing, queueing, delayed, hold up, holdup, backlog, in queue, waiting in line, waiting on/for, sitting in the "
    "queue, hanging, stalled, backed up, lined up, not scheduled, holding it/me/us up/back, held back, holding back, "
    "keeping, stopping, preventing, delay, taking so long, taking forever",
    "wait": "wait, waits, wait/waiting/queue/queueing time/times, queue wait/waits, time to start, time in "
    "the? queue, delays, turnaround",
    "wait past": "waited",
    "queue": "queue, queues, line, squeue, how deep, queue length/depth/size, the queue situation",
    "place": "position, place, ahead of, in front of, how far, ahead of me/us, in front of me/us, spot in, my turn, "
    "our turn, next in line, first in line, rank in",
    "running": "running, active, executing, in progress, in flight, still going, alive, underway, under way, ongoing, "
    "up and running, going right now",
    "run": "run, launch, train, do a, spin up, fire off",
    "run past": "ran",
    "start": "start, starts, starting, begin, begins, get scheduled, be scheduled, kick off, start time, get/getting "
    f"{_GPU}, being/getting scheduled, launching, get going, get started, get a slot/node/turn, get picked up, be "
    "picked up, go through, get off the ground, land, be placed, get placed, get to run, start running",
    "start past": "started, began",
    "submit": "submit, submitted, launched, kicked off, sent, submitting, submits, queued up, put in, launches, "
    "came/come in, arrived, arrive",
    "finish": "finish, finishes, end, ends, complete, done, end/finish time, finishing, wrap up, be "
    "done/finished/over, completion, completes, ending, finish running",
    "completed": "finished, completed, ended, succeeded, succeed, successful, successfully, success, ran to "
    "completion, passed",
    "time_limit": "time limit, walltime, wall time, time left/remaining, time limits, max/maximum runtime, limit on "
    "time",
    "failed": "fail, failed, fails, failing, failure, failures, crash, crashed, crashes, crashing, errored, error, "
    "errored out, bombed, oom, blew up",
    "cancelled": "cancelled, canceled, cancellation, cancellations, cancel",
    "timeout": "timed/time out, timeout, timeouts, hit their/its/the time limit/limits, timing out, hit the limit, "
    "ran out of walltime",
    "preempted": "preempt, preempted, preempting, preemption, preemptions, evicted, eviction, evictions, bumped, "
    "kicked, kicked out, requeued, preempts, kicked off the node/cluster/gpus, booted, booted off, displaced, requeue, "
    "requeues, bumped off, pushed out, thrown off, back in the queue",
    "stopped": "killed, kill, stop, stopped, die, died, dead, terminated, interrupted, restarted, aborted, "
    "disappeared, killing, kills, dies, dying, cut short/off, get killed, shut down, vanished, restart, restarting, "
    "stops, halted, interruptions",
    "gave_up": "gave/give/given up, abandoned, giving up, left the queue, never started",
    "protected": "protected, protection, safe, guaranteed, minimum/min runtime, minimum run time, protect, protects, "
    "immune, shielded, safe from",
    "sooner": "sooner, faster, quicker, speed up, speed it up, jump the queue, unstuck, unblock, hurry, earlier "
    "start, start earlier, move up, moving, skip the queue/line, speed things up, more quickly, expedite, get ahead, "
    "quickly",
    "help": "help, helps, tips, advice, options, suggestions, suggest, recommend, recommendations, what "
    "can/should/could i/we do/change, fix, improve, remedy, remedies, worth doing, priorities, focus on, attention, "
    "advise me, suggestion, recommendation, anything i/we can do, something i/we can do, what do i/we do, what now, do "
    "about, what would you do, actions, action items, next steps, optimize, optimise, reduce, cut, needs/need my/our? "
    "attention, worry/worried/concerned about, be done about",
    "fewer": f"fewer {_GPU}, smaller, another model",
    "make": "make, making",
    "wrong": "wrong, problem, problems, issue, issues, matter, trouble, off about, amiss, concerns, alerts, warnings",
    "efficient": "efficient, efficiency, efficiently, how well, well, performing, performance, properly, effectively, "
    "making good use of, good use, make use of, effective, productive, utilizing well, perform, performed, how hard, "
    "fully",
    "inefficient": "inefficient, slow, underutilized, under utilized, underused, poorly, underutilizing, "
    "underutilization, inefficiency, inefficiently, badly, slowly, underperforming",
    "memory": "memory, vram, mem, ram, hbm",
    "times": "how often, how many times, times, how frequently, frequency",
    # Cards
    "free": "free, available, spare, empty, unallocated, unoccupied, vacant, room, space, not in use, up for grabs, "
    "open gpus/slots, unclaimed, freed, not allocated, not held, held by nobody, headroom on, slots, "
    "completely/fully/entirely/totally free/empty/idle, whole free",
    "idle": "idle, idling, idled, idleness, unused, doing nothing, not being? used, sitting around, not doing "
    "anything, not using their/its, without using them, sat/sitting/sit/sits idle, inactive, not busy, not utilized, "
    "not active, zero utilization, squatting, parked, idles",
    "busy": "busy, full, loaded, load, crowded, congested, packed, saturated, contended, booked, pressure, slammed, "
    "how used",
    "low": "low",
    "installed": "installed, inventory, size, how big/large, exist, consist of, specs of, made up of, equipped, fleet "
    "size, total capacity, exists",
    "sick": "go/went/gone bad, sick, unhealthy, degraded, broken, faulty, bad, down, offline, drained, draining, "
    "cordoned, out of "
    "service, unavailable, faults, xid, ecc, errors, dead gpus/cards/nodes, failing gpus/cards/nodes/hardware, out of "
    "action/order/commission, not working, not healthy, in maintenance, fault, quarantined, flaky, defective, "
    "malfunctioning, hardware problems/issues/faults/errors, drain reason, need/needs repair",
    "healthy": "healthy, health, up, online, working, ok, okay, fine, in service, alright, operational, good, all "
    "good, all right, usable, functioning, normal, working properly",
    "outage": "outage, outages, downtime, went/go/gone down, hardware failure/failures, incidents, outage "
    "history, incident",
    "heat": "temperature, temperatures, temp, temps, hot, overheating, thermal, thermals, warm, warmest, overheated, "
    "running hot, degrees",
    "power": "power, power draw, watts, wattage, power consumption/usage, drawing",
    "fragmentation": "fragmentation, fragmented, fragment, defragment, defrag, repack, repacks, repacking, scattered, "
    "stranded, deployable, defragmentation, defragmenting, fragments, consolidate, consolidation, free up a "
    "whole/full? node, bin packing",
    "occupancy": "occupancy, allocation rate, fill rate, occupancy rate",
    "availability": "availability, uptime",
    "utilization": "utilization, utilized, utilize, utilizing, activity, gpu load, sm activity, utilization rate",
    "waste": "waste, wasted, wasting, wastes, wasteful, wastage, squandered, thrown away, burned for nothing",
    "loss": "loss, losses, lost, lose, losing, waterfall, leak, leaking, leaks, loses",
    "head_of_line": "head of line blocking?",
    "no_demand": "no demand, lack of demand",
    "tokens": "token, tokens, a/per/1? million/m/1m input/output? tokens, 1m tokens, inference, mtok",
    "scorecard": "scorecard, since/after we? started/began? enforcing/enforcement/enforce, enforcing/enforcement "
    "help/helped/work/worked, before and after enforcing/enforcement/enforce?",
    # Settings
    "mode": "mode, enforce, enforced, enforcing, enforcement, advise, observe, paused, observing, advising, enforces",
    "policy": "policy, scheduling policy/algorithm, placement policy?, scheduler, backend, slurm, kubernetes, "
    "algorithm, policies, k8s, scheduling",
    "grace": "warned, warn, warns, grace, grace period/time, warning, notice, to checkpoint",
    "debug": "debug, debugging, fast/debug lane, debug queue/partition, quick test",
    "interactive": "interactive, interactive? session/sessions, notebook, notebooks, jupyter",
    "batch": "batch",
    "setting": "setting, settings, configured, set to, default, configuration, config, parameter, parameters, "
    "enabled, turned/switched on/off, defaults, rules",
    "can": "can, may, able to",
    "before": "before, until, till, prior to",
    "hello": "hi, hello, hey, hiya, yo, greetings, good morning/afternoon/evening, morning, hi/hello/hey "
    "there/team/all, howdy, dear assistant, hi/hey/hello assistant/folks/everyone/again, afternoon, evening",
    "thanks": "thanks, thank you, thanks a lot, thank you very/so much, thanks so much, many thanks, cheers, thanks "
    "in advance, much appreciated, appreciate it, great, perfect, cool, got it, thanks again, thank you again, thanks "
    "a bunch/million, appreciated, i appreciate it, awesome, nice, understood, makes sense, tia, best regards, "
    "regards, bye, goodbye",
    "abilities": "what can/do you do/answer/know, what can i ask you?, who/what are you, how can you help me?, what "
    "can you help me? with, what kind/kinds/sort of questions can i ask/you, what else can you do, what are you able "
    "to do, what can you tell me, how do i use you/this, how do you work",
    "committed": "committed, commitment, commitments, spoken for, already promised to jobs, budget is tied up in/by",
    "statement": "statement, statements, billed, invoice, invoices, invoiced, chargeback, recharge, showback",
    "issued": "draft, issued, finalized, finalised, final",
    "cost_centre": "cost center/centers/code/codes",
    "award": "award, awards, funder, funders, sponsor, sponsors, external/outside/research grant/grants, "
    "who funds/sponsors, who is funding, grant/grants from funders",
    "brief": "brief, briefing, executive summary, headlines, highlights, big picture, one pager",
    "advice": "would enforcing/enforcement stop/preempt, enforcing/enforcement would have? "
    "stop/stopped/preempt/preempted, if we enforced/enforce",
    "buy": "buy, buying, rent, renting, purchase, retire",
    "reclaim": "reclaim, reclaims, reclaimed, reclaiming, reclamation, taken back/away",
    "source": "source, sources, contributor, contributors, driver, drivers, driving, category, categories",
    "training": "training class",
    "serving": "serving/inference jobs",
    # Words of the remarks around a question, as in "I am preparing for a meeting". In the question they have no place.
    "aside": "wants to know, asked/asking me, board, deck, slides, slide, meeting, presentation, review, boss, "
    "advisor, supervisor, director, cfo, "
    "cto, vp, dean, finance, management, paper, thesis, demo, conference, results, email, newsletter, spreadsheet, "
    "preparing, prepping, prepare, putting together, pulling together, writing, write, drafting, working on, work, "
    "reviewing, presenting, trying to?, try, tried, hoping, hope, worried, nervous, confused, frustrated, puzzled, "
    "concerned, surprised, new, joined, heard, told, said, says, saying, mentioned, complaining, complained, "
    "complains, complaints, asking, noticed, feels, feel, seemed, looks, seeing, saw, thought, think, believe, sure, "
    "lot, lots, big, huge, little, small, tight, urgent, important, ready, back, vacation, holiday, leave, "
    "lunch, tonight, audit, input, context, background, housekeeping, homework, sanity check, double check, catching "
    "up, catch up, coming, comes, something, weird, strange, odd, funny, terrible, awful, crazy, high, dumb, silly, "
    "stupid, basic, simple, quick, bother, bug, plan, plans, decide, deciding, considering whether",
    "take": "take, takes, took, taking",
    "much hours": "how much time",
    "node_failed": "node failure/failures",
    "now occupancy": "current occupancy",
    "now wait": "current wait/waits",
    "use per_day": "daily burn/spend rate?",
    "user use": "active users",
    "end_of": "at/by the end of",
    # Never placed. They are listed so that none is taken for a slip, and so that the answer can say what is wrong.
    "unsupported": "except, excluding, exclude, without, besides, apart from, other than, other, others, else, but "
    "not, outside, after, unless, minus, instead, twice, half, double, second, third, weekends, weekdays, per "
    "job/run/card, per person/user/project per, growth, variance, p95, p99, percentile",
}

# What a phrase means if the question cannot be read with its usual sense.
SECOND_SENSES = {
    "use": "go through, take, took, receive, received",
    "hours left": "time left/remaining",
    "asked": "request, requests, need, needs, needing, require, requires, required",
    "many": "count for",
    "gpu_hours": "weighted",
    "waiting": "outstanding, awaiting",
}

# These come before a word for a kind of thing, so what follows is not a name even if something is called that.
DETERMINERS = frozenset({"which", "what", "each", "every", "per", "a", "an", "any", "top", "my", "our", "many", "much"})


def _expanded(phrases: str) -> Iterator[tuple[str, ...]]:
    for phrase in phrases.split(","):
        choices = [[*word.rstrip("?").split("/"), *([""] if word.endswith("?") else [])] for word in phrase.split()]
        yield from (tuple(filter(None, words)) for words in product(*choices))


PHRASES: dict[tuple[str, ...], tuple[str, ...]] = dict.fromkeys(_expanded(FILLER), ())
PHRASES |= {words: tuple(senses.split()) for senses, phrases in SENSES.items() for words in _expanded(phrases)}
SECOND = {words: tuple(senses.split()) for senses, phrases in SECOND_SENSES.items() for words in _expanded(phrases)}
LONGEST = max(map(len, PHRASES))
WORDS = list(dict.fromkeys(word for words in sorted(PHRASES, key=lambda w: not PHRASES[w]) for word in words))
