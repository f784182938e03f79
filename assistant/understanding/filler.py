"""Phrases that change no question's meaning, written as in `vocabulary`.

A word that a project might be called, such as "training" or "research", must never be filler by itself: the name of a
project that is hidden from the asker would then be dropped unseen.
"""

FILLER = """
    a lot of?, lots of, any/a way to?, likely, tell/show/give/get/find/bring/read/hand/calculate me/us, i
    have/need/want/got to, i must, i am after, i am supposed to, i am looking at/into, i am checking/asking, i was
    asked/told for/to?, need/needs the/a, need to know/see, i could use, i would need, do you think/reckon/expect, you
    think, came/come/comes/coming from, end/ended/ends up, may i, where/what i can see, i can see, i would be grateful
    for/if?, i was wondering, i wondered, if i may, am i right that, i take it, i assume, i heard, exit, a, an, the, of,
    in, on, at, to, for, from, by, with, within, into, as, and, so, also, too, then, about, around, is, are, am, be,
    being, do, does, have, has, having, could, should, might, 's, there, here, you, your, how, please, kindly, tell,
    show, give, display, print, see, view, check, find, find out, know, say, provide, report, pull up?, bring up, help
    me, list/print/fetch/pull me, look up/at, get me, let me/us know/see, tell/show/give us, remind me, confirm, share
    with me/us, can/could/may i/we please? see/get/have/know/ask/check, can/could/would/will you, would you mind, mind
    telling me, i/we just? want/need/wanted/needed to know/see/check/understand/ask, i/we would like/love to?
    know/see/understand?, i need, i want, i was/am just? wondering/curious if/whether?, i wonder if/whether?, wondering,
    curious, whether, tell me if, check/know/see if, do you know, do you happen to know, any idea, any chance, i do not
    understand/get, i am trying to understand/see/find/figure/work out?, i am not sure, i forgot, i forget, i think, i
    guess, i see, i noticed, i have a quick? question, help me understand/see/find, can you help me?, out of
    curiosity/interest, quick question/one/check?, question, sorry, sorry to bother you, excuse me, apologies, just,
    really, actually, exactly, roughly, approximately, approx, basically, precisely, still, yet, again, anyway, even,
    only, very, quite, so far, to date, thus far, up to now, until now, overall, total, totals, in total, in all, all,
    altogether, sum, combined, together, whole, entire, each, every, per, across, during, over, under, inside, among,
    between, current, of/in which, some, one, ones, thing, things, figure, figures, numbers, number, stats, statistics,
    data, value, level, chart, graph, plot, table, name, names, named, called, id, ids, terms, in terms of, regarding,
    sitting, sit, sat, stood, lying, seem, seems, appear, like, but, though, um, hmm, oh, ah, ugh, lol, btw, fyi, asap,
    yes, yeah, right, ok so, okay so, or not, if any, if possible, if you can/could, when you get a
    chance/moment/second, on earth, the heck/hell, so many/much, out of, general, generally, in general, actual, keep,
    keeps, anymore, out there, for the/my/our/a board/finance/quarterly/monthly/weekly?
    report/review/meeting/deck/slides/presentation/update, for the? board/finance/cfo/director, for my
    boss/manager/advisor/records, i am new here, a bit, kind of, at all, that is/are/was/were there, come/came/comes to,
    add/adds up to, amount to, look like, works/work out to/at, checking, just checking, quickly check, run me through,
    walk me through, fetch, output, send me, calculate, compute the, work out, figure out, add up, tally, ballpark,
    rough, exact, precise, approximate, net, grand total, cumulative, aggregate, respectively, individually, separately,
    both, either, various, different, distinct, unique, specific, specifically, particular, in particular, currently
    known, on record, recorded, in the portal, according to the portal, i am looking for, looking for, i am interested
    in, interested in, i would like, i would appreciate/love, would be great/helpful, that would be great/helpful, it
    would be great/helpful to know, is it true that, do i understand correctly that, i was hoping to know/see/get, i
    have been asked for?, could i trouble you for, if you do not mind, if it is not too much trouble, when you have a
    chance/moment/minute/second/sec, real quick, one more thing/question, another question, one last thing/question, by
    the way, remind, honestly, frankly, seriously, literally, simply, probably, maybe, perhaps, possibly, definitely,
    completely, entirely, totally, pretty, rather, much of, of course, oops, wow, huh, hm, eh, uh, argh, omg, wtf, dude,
    mate, folks, sir, guys, period, time period/frame, timeframe, window, throughout, as a whole, whole of, all of, all
    told, of note, worth knowing, behalf, on behalf of, toward, towards, onto, via, about it, i mean, you know, let us
    see, shows, showing, listed, listing, appears, looking, managed to, manage to, happen to, tend/tends to,
    supposed to, single, fall/falls/come/comes under, gpufolio, applies/applied to, volume of, quantity of
"""

# Filler that something hidden might be called. Where a name may stand, it is an unknown word.
LIKE_NAMES = frozenset({"data", "stats", "statistics", "graph", "general", "value", "view", "display", "plot", "chart"})
