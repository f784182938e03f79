"""Every English word that the rules know. A question with any other is declined.

Phrases are parted by commas. In a phrase, `a/b` is either word, and `a?` may be left out. The longest phrase wins.
"""

from collections.abc import Iterator
from itertools import product

from assistant.understanding.filler import FILLER
from assistant.understanding.subjects import GPU, SUBJECTS

_TEAM = "project/team/group/account/portfolio/department/org"
_TEAMS = "projects/teams/groups"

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
    "me": "me, i, my, mine, myself, by/for/and/about/just/only me, personally, my own, personal",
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
    "model": f"model, models, gpu/card/hardware/accelerator type/types/model/models, type/types/kind/kinds of {GPU}, "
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
    "task, batch job, slurm job, job no, is behind job",
    "job me": "my run/training/experiment, my training run/job, my fine tune, my fine tuning job/run, my finetune, my "
    "script, my sweep, my session, my notebook",
    "job me latest": "my last/latest/previous run, my most recent run",
    "jobs": "jobs, runs, experiments, workloads, pods, submissions, training jobs/runs, stuff, tasks, sweep of?, fine "
    "tuning jobs/runs",
    "jobs many": "job count/counts",
    "node many": "node/server/machine count/counts",
    "vendor": "who makes/made/manufactures, vendor, vendors, manufacturer, maker, brand",
    "gpu": "gpu, gpus, card, cards, accelerator, accelerators, compute, resources, hardware, capacity, graphics "
    f"{GPU}, silicon, chips, npus, npu, devices, keeping/keep/keeps its/their gpus/cards",
    # Ranking
    "most": "most, top, highest, heaviest, greatest, max, maximum, peak, rank, ranked, ranking, leaderboard, main, "
    "sorted, sort, mostly, leading, the bulk of, descending, ordered, order, heavy, highest to lowest, top ranked, "
    "tops, topped, tops/topped the list, top of the list, number one, highest/largest/biggest/heaviest/most first, "
    "came/comes first/top, ranks/ranked first/highest, lion 's share",
    "most speed": "fastest, quickest, the? most quickly/rapidly",
    "least speed": "slowest, the? most slowly",
    "most big": "biggest, largest",
    "most how_long": "longest, oldest",
    "most busy": "busiest, fullest, busier, fuller",
    "most use": "hogging, hog, hogs, hogged, hungriest, most active, most heavily used, dominate, dominates, "
    "dominated, dominating, leads/led in usage/use/spend/spending, greediest",
    "most heat": "hottest",
    "least": "least, lowest, fewest, bottom, lightest, minimum, ascending, least of all, lowest/smallest/least "
    "first, ranks/ranked last/lowest, came/comes last/bottom",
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
    **SUBJECTS,
    # Talk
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
    "take": "take, takes, took, taking, lasted",
    "much hours": "how much time",
    "node_failed": "node failure/failures",
    "now occupancy": "current occupancy",
    "now wait": "current wait/waits",
    "use per_day": "daily burn/spend rate?",
    "user use": "active users, users/consumers of the budget/allocation",
    "most budget": "best/better funded, most generously funded, richest",
    "least budget": "worst funded, least well funded",
    "most budget project": "most/highest/top funded project/projects/team/teams",
    "least budget project": "least/lowest funded project/projects/team/teams",
    "we user": "which/each of us, who of/among us",
    "we user use": "users/consumers of our budget/allocation",
    "share use": "how far through",
    "jobs failed": "job/run failures",
    "when past": "since when, since what time",
    "free gpu": f"have/has spare {GPU}",
    "node sick": "nodes/machines/servers need/needs/needing attention",
    "first submit": "was submitted first/earliest",
    "end_of": "at/by the end of",
    # Never placed. They are listed so that none is taken for a slip, and so that the answer can say what is wrong.
    "unsupported": "except, excluding, exclude, without, besides, apart from, other than, other, others, else, but "
    "not, outside, after, unless, minus, instead, twice, half, double, second, third, weekends, weekdays, per "
    "job/run/card, per person/user/project per, growth, variance, p95, p99, percentile",
}

# What a phrase means if the question cannot be read with its usual sense.
SECOND_SENSES = {
    "use": "go through, take, took, receive, received, saw, seeing",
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
