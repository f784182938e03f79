"""The words for what is asked about: amounts, jobs, cards and settings. They are written as in `vocabulary`."""

GPU = "gpu/gpus/card/cards/accelerator/accelerators"
_BUDGET = "budget/budgets/allocation/allocations/quota/funding/credits/hours"

SUBJECTS = {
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
    "chewing through, eat, eats, eating up, ate up, eaten up, burns, burning/going/getting/got through, rack/racks "
    "up, get/gets/goes through, accrued, incurred, accumulated, debited, deducted, footprint, expenditure, log, "
    "clock, use/uses/using up, run/ran/runs up, attributed/attributable to, booked/put to/against, charged against, "
    "are/is down to, outlay, expended, burn/burns/burned/burnt up, soak/soaked/soaks up, gobbled up?, swallowed, "
    "rely/relies/relied on, notched up, clocked up, did we/they put on",
    "gpu use": "by gpu usage/use/time/consumption",
    "using": "using, in use, being used, hold, holds, holding, held, occupied, occupying, taken, taking up, tied up, "
    "sitting on, occupy, occupies, hanging on to, tying up, reserved",
    "payer": "who pays/paid for, who is paying/billed for, who gets billed for, who gets/receives the bill for, who "
    "foots the bill for",
    "go": "go, went, gone, goes, going, disappear, vanish",
    "budget": "budget, budgets, budgeted, allocation, allocations, allowance, funding, funds, allotment, allotted, "
    "pot, envelope, kitty, purse",
    "quota": "quota, quotas",
    "allocated": "granted, allocated, assigned, funded with/for, given, allocate, awarded, handed out, "
    "set aside, earmarked",
    "left": "left, remaining, remain, remains, balance, balances, leftover, left over, unspent, headroom, "
    "remainder, have/has to spend/use, still available, left to spend/use, to play with, in the tank/bank, "
    "unconsumed, have/has/left to go, untouched, still in the/our/its budget/pot, left in the kitty, yet to "
    "spend/use, available to spend/use, not yet? spent",
    "have": "have/has got, own",
    "me have": "do i have, i have got?",
    "we left": "do we/i have to spend/use",
    "we have": "do we have, we have got?",
    "pace": "pace, pacing, burn/spend/spending rate, burn down, burndown, how fast/quickly, run rate, on/off pace, "
    "velocity, an? even burn, rate of spend/spending/burn/consumption",
    "pace fast": "ahead of/on its/their/our? pace/schedule/plan, over/above its/their/our? pace, too fast/quickly, "
    "faster than planned/budgeted/expected, running hot on budget, overspending, faster than it/they/we should, "
    "ahead of an? even burn",
    "pace status": "ahead of? or behind of/on? its/their/our? pace/schedule/plan/budget?, behind or ahead of/on? "
    "its/their/our? pace/schedule/plan/budget?, over/above or under/below pace/budget, under or over pace/budget, "
    "on budget, ahead of its/their/our? budget",
    "pace lagging": "behind/under/below its/their/our? pace/schedule/plan, behind on pace/spending, too slow/slowly, "
    "slower than planned/budgeted/expected",
    "runs_out": "run/runs/running/ran out of?, run/runs/running dry/short/low, runway, exhaust, exhausted, deplete, "
    "depleted, depletion, runout, be gone, hit zero, short of/on time/hours/budget, at risk, in trouble, overspend, "
    "go/going over, exceed, blow, blow through, burn through, low on, running/run out of time/hours/money/budget, "
    "dry up, overrun, overshoot, in danger of?, close/closest to running out, hit/reach their/its/our/the "
    "limit/budget, nearly/almost out, tapped out, need/needs more time/hours/budget, be exhausted/depleted/spent, "
    "be used up, need/needs a top up, exhausting, exhausts, depleting, close/closest/nearest to "
    "exhausting/depleting/empty/zero, use/uses up its/their/our hours/budget/allocation, hit/reach the end of "
    "its/their/our/the budget, close/closest to its/their/our limit, get/gets/fall/falls/drop/drops to zero, "
    "reach/reaches/hits zero, be empty/drained",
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
    "rate, rate sheet, billing rate/rates, do/does we/you charge, are/is we/you charging, go/goes for, "
    "charge/charged per, list/unit price, fee, fees, pricey",
    "weight": "weight, weights, weighted, how heavily, weighting, multiplier, weigh, weighs, count as/for, counts "
    "as/for, conversion rate/factor?, factor, exchange rate, weighted at/as, weighted against the/our? budget, "
    "weighting/weight factor, coefficient, multipliers",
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
    "little_demand": "did not ask, not asking, asked for little",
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
    "running": "running, active, executing, in progress, in flight, still going, alive, underway, under way, "
    "ongoing, up and running, going right now, are/is live",
    "run": "run, launch, train, do a, spin up, fire off",
    "run past": "ran",
    "start": "start, starts, starting, begin, begins, get scheduled, be scheduled, kick off, start time, "
    f"get/getting {GPU}, being/getting scheduled, launching, get going, get started, get a slot/node/turn, get "
    "picked up, be picked up, go through, get off the ground, land, be placed, get placed, get to run, start "
    "running, been scheduled/placed, been picked up",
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
    "errored out, bombed, oom, blew up, ended/end in failure/error/errors",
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
    "fewer": f"fewer {GPU}, smaller, another model",
    "make": "make, making",
    "wrong": "wrong, problem, problems, issue, issues, matter, trouble, off about, amiss, concerns, alerts, warnings",
    "efficient": "efficient, efficiency, efficiently, how well, well, performing, performance, properly, "
    "effectively, making good use of, good use, make use of, effective, productive, utilizing well, perform, "
    "performed, how hard, fully, making/makes use of, make/makes good use of",
    "inefficient": "inefficient, slow, underutilized, under utilized, underused, poorly, underutilizing, "
    "underutilization, inefficiency, inefficiently, badly, slowly, underperforming",
    "memory": "memory, vram, mem, ram, hbm",
    "times": "how often, how many times, times, how frequently, frequency",
    # Cards
    "free": "free, available, spare, empty, unallocated, unoccupied, vacant, room, space, not in use, up for grabs, "
    "open gpus/slots, unclaimed, freed, not allocated, not held, held by nobody, headroom on, slots, "
    "completely/fully/entirely/totally free/empty/idle, whole free, not full, is there any? capacity, "
    "spare/free/available capacity",
    "idle": "idle, idling, idled, idleness, unused, doing nothing, not being? used, sitting around, not doing "
    "anything, not using their/its, without using them, sat/sitting/sit/sits idle, inactive, not busy, not utilized, "
    "not active, zero utilization, squatting, parked, idles",
    "busy": "busy, full, loaded, load, crowded, congested, packed, saturated, contended, booked, pressure, slammed, "
    "how used",
    "low": "low",
    "installed": "installed, inventory, size, how big/large, exist, consist of, specs of, made up of, equipped, "
    "fleet size, total capacity, exists, make/makes up, contain, contains, comprise, comprises, consists of, fitted "
    "with, composed of",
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
    "work/worked/help/helped, before and after enforcing/enforcement/enforce?",
    # Settings
    "mode": "mode, enforce, enforced, enforcing, enforcement, advise, observe, paused, observing, advising, "
    "enforces, control/operating/enforcement mode",
    "policy": "policy, scheduling policy/algorithm, placement policy?, scheduler, backend, slurm, kubernetes, "
    "algorithm, policies, k8s, scheduling",
    "grace": "warned, warn, warns, grace, grace period/time, warning, notice, to checkpoint",
    "debug": "debug, debugging, fast/debug lane, debug queue/partition, quick test",
    "interactive": "interactive, interactive? session/sessions, notebook, notebooks, jupyter",
    "batch": "batch",
    "setting": "setting, settings, configured, set to, default, configuration, config, parameter, parameters, "
    "enabled, turned/switched on/off, defaults, rules",
    # Billing and reports
    "committed": "committed, commitment, commitments, spoken for, already promised to jobs, budget is tied up "
    "in/by, commit, commits, committing, pledged, encumbered",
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
}
