"""Questions that the rules were written against, each with its query. `>>` leads to a follow-up."""


def _pairs(text):
    return [tuple(line.strip().split(" => ")) for line in text.strip().splitlines()]


READINGS = _pairs("""
    How much did we use in October? => spending project=ours period=2026-10
    our use in October >> On sim? >> Of H100s? => spending project=ours period=2026-10 cluster=sim model=H100
    how much did I use last week => spending user=me period=2026-11-02..2026-11-08
    card-hours for alder in the past 7 days => spending project=alder period=2026-11-04..2026-11-10 figure=card_hours
    what did alder cost from 3 Oct to 9 Oct => spending project=alder period=2026-10-03..2026-10-09 figure=cost
    top 3 users by GPU-hours in Q3 => spending period=2026Q3 by=user order=most limit=3 figure=gpu_hours
    did alder use more than birch => spending project=alder compare=project against=birch
    our usage compared with last month => spending project=ours period=2026-11 compare=period against=2026-10
    balance >> where did it go? => spending by=project
    alder's remaining hours => balance project=alder figure=remaining
    budgte for alder? => balance project=alder figure=budget
    which projects have used over 80% of their budget => balance by=project figure=share above=0.8
    how much does alder have left >> and birch? => balance project=birch figure=remaining
    when does our budget run out => runs_out project=ours state=short
    how much does alder have left >> how long will it last? => runs_out project=alder
    was alder starved last month => delivery project=alder period=2026-10 state=starved
    Can alder afford 200 jobs of 8 GPUs for 6 hours? => quote project=alder count=200 gpus=8 hours=6.0
    How much is an H100 hour? => rates model=H100
    refunds this quarter => ledger period=2026Q4 state=refund
    suggested moves => moves
    jobs running for more than 2 days => queue state=running figure=runtime by=job above=172800.0
    job 3 >> y is it stil wating >> What would help? => remedies job=3
    top five users by card-hours => spending by=user order=most limit=5 figure=card_hours
    how many jobs have I got running => queue user=me state=running
    how many jobs started yesterday => jobs period=2026-11-09 state=started
    how many GPU-hours do we have this quarter => balance project=ours period=2026Q4 figure=remaining
    Could you give me the usage of alder? => spending project=alder
    I'm looking at October. Tell me what alder used => spending project=alder period=2026-10
    which used more, alder or birch? => spending project=alder compare=project against=birch
    My advisor is asking how much we've used this month => spending project=ours period=2026-11
    gpu hours me october => spending user=me period=2026-10 figure=gpu_hours
    October's statement by cost centre => statement period=2026-10 by=cost_centre
    what is left of our awards => awards project=ours
    what is my cap => member_caps user=me
    how many H100 hours does alder have left => balance project=alder model=H100 figure=remaining
    the brief for October => brief period=2026-10
    what would enforcing stop => advice
    should we buy more GPUs => buy
    how is sim doing => overview cluster=sim
    I'm preparing the board deck, and need the total cost for last quarter => spending period=2026Q3 figure=cost
    what is the supply next quarter => supply period=2027Q1
    pending requests => requests
    when is the proposal deadline => rounds
    any maintenance planned? => maintenance
    list the projects => projects by=project
    who leads alder => members project=alder state=lead
    what happens when alder runs out => limits project=alder
    y is 3 stil pendng => waiting job=3
    job 3 hasn't started, what gives => waiting job=3
    why was job 3 waiting yesterday at 2pm => waiting job=3 at=2026-11-09T14:00
    why is 3 waiting >> and 2? => waiting job=2
    why is 3 waiting >> when? => start job=3
    eta for #3 => start job=3
    how can I get job 3 to start sooner => remedies job=3
    Who killed my job? => stopped user=me state=stopped
    Is my job running? => status user=me
    What was my last job? => status user=me job=latest
    What did job 3 cost? => job_cost job=3
    What did job 3 cost? >> When will it finish? => finish job=3
    when does job 3 end => finish job=3
    is job 3 using its gpus efficiently => efficiency job=3
    What is member running? => queue user=member state=running
    how many of our jobs failed yesterday => jobs project=ours period=2026-11-09 state=failed
    the 5 most expensive jobs in October => job_report period=2026-10 by=job order=most limit=5 figure=cost
    preemptions by project => preemptions by=project
    How many V100s are free? => free model=V100
    how many H100s are free on sim => free model=H100 cluster=sim
    how busy is the cluster => held figure=share
    what hardware do we have => hardware
    Why were 100 cards idle yesterday at 14:00? => idle gpus=100 at=2026-11-09T14:00
    why are gpus idle => idle
    which jobs are idle => idle_jobs
    what's wrong with n1 => sick node=n1
    outages last month => outages period=2026-10
    hottest gpu => readings by=card figure=temperature order=most
    what should we do about fragmentation => fragmentation
    occupancy by cluster => occupancy by=cluster figure=occupancy
    alder's utilisation => utilization project=alder
    idle rate by user => idle_time by=user figure=idle_rate
    how much was wasted in October => waste period=2026-10
    p90 wait for debug jobs => waits job_class=debug figure=p90
    cost per million tokens => tokens
    what should we focus on => actions
    did enforcing help => scorecard
    what was our budget last quarter => balance project=ours period=2026Q3 figure=budget
    alder's H100 hours last month => spending project=alder model=H100 period=2026-10
    break our October usage down by user => spending project=ours period=2026-10 by=user
    usage since the start of the month => spending period=2026-11-01..2026-11-10
    usage two months ago => spending period=2026-09
    usage in the last week of October => spending period=2026-10-25..2026-10-31
    did we get our share in October => delivery project=ours period=2026-10
    which project has the worst shortfall => delivery by=project figure=shortfall order=most
    how many card-hours did sim deliver yesterday => spending cluster=sim period=2026-11-09 figure=card_hours
    what was alder granted => balance project=alder figure=budget
    which project is burning its budget fastest => balance by=project figure=pace order=most
    which project spends slowest => balance by=project figure=pace order=least
    who is furthest under pace => balance by=project figure=pace order=least
    which projects are ahead of pace => balance by=project figure=pace above=1.0
    what do we charge for H100s => rates model=H100
    how much do we pay for an H100 => rates model=H100
    how much was the October bill => statement period=2026-10
    our bill for last week => spending project=ours period=2026-11-02..2026-11-08 figure=cost
    is the latest statement issued => statement period=2026-10
    how long has job 3 waited => status job=3 figure=wait
    how many hours did job 3 run => status job=3 figure=runtime
    runtime of job 3 => status job=3 figure=runtime
    which project pays for job 3 => status job=3
    which project has used the largest share of its budget => balance by=project figure=share order=most
    where is the queue worst => queue state=waiting by=cluster order=most
    what has been stuck the longest => queue state=waiting by=job figure=wait order=most
    who pays for alder => statement project=alder
    which GPU type cost us the most last October => spending project=ours period=2026-10 by=model order=most figure=cost
    what did alder get through => spending project=alder
    the queue time of job 3 => status job=3 figure=wait
    quote 5 jobs x 4 GPUs x 10 hours => quote count=5 gpus=4 hours=10.0
    how many dollars did we go through last quarter => spending project=ours period=2026Q3 figure=cost
    which project has the least time remaining => balance by=project figure=remaining order=least
    how many cards did job 3 request => status job=3
    the last job that member submitted => status user=member job=latest
    which card has the lowest hourly price => rates by=model order=least
    are we ahead of or behind pace => balance project=ours figure=pace
    how is usage divided between the clusters => spending by=cluster
    how many hours does alder still have => balance project=alder figure=remaining
    how many hours has alder got => balance project=alder figure=remaining
    how many hours did alder have last quarter => balance project=alder period=2026Q3 figure=budget
    how is an H100 weighted => rates model=H100 figure=weight
    alder's weighted usage => spending project=alder figure=gpu_hours
    node count for sim => hardware cluster=sim figure=nodes
    running job count => queue state=running
    busiest cluster by usage last month => spending period=2026-10 by=cluster order=most
    under which cost centre is alder => statement project=alder by=cost_centre
    what will the October bill come to => statement period=2026-10
    how many hours do we have to spend => balance project=ours figure=remaining
    how many H100s are left => free model=H100
    which user has the most GPUs => queue state=running figure=cards by=user order=most
    what's the most used GPU => spending by=model order=most
    what does advise mode do => define
    top up our budget => change
    run job 3 now => change
    enforce budgets on sim => change
    how many GPUs for debug jobs => setting
    do unfunded jobs cost anything => define
    what is an award => define
    how is cost calculated => define
    delete the alder project => change
    what's the grace period => setting
    what does unfunded mean => define
    best funded project => balance by=project figure=budget order=most
    is alder overspending => balance project=alder figure=pace
    how much ran on sim last month => spending cluster=sim period=2026-10
    how much can we still spend => balance project=ours figure=remaining
    which of us used the most => spending project=ours by=user order=most
    what would 4 H100s over 3 days cost => quote model=H100 gpus=4 hours=72.0
    price 10 jobs x 4 H100 x 5 hours => quote count=10 model=H100 gpus=4 hours=5.0
    rank portfolios by usage and give me the first three => spending by=portfolio order=most limit=3
    how long is job 3 allowed to run => finish job=3
    price of job 3 => job_cost job=3
    which pending job was submitted earliest => queue state=waiting by=job figure=wait order=most
    does sim have spare GPUs => free cluster=sim
    how many job failures in October => jobs period=2026-10 state=failed
    what can you do => help
    please move 500 hours to alder => change
""")

# Each with the word that its refusal must name.
DECLINED = _pairs("""
    How much does pretraining have left? => pretraining
    What is bob running? => bob
    how much did we use except on sim => except
    which projects did not use H100s => not
    how much was left in October => october
    how much will we use next month => will
    how much did we use before October => before
    how much did we use on 31 November => 31
    how much is left and how many cards are broken => broken
    usage in August, September and October => october
    what's the weather => weather
    how much did hardware use => hardware
    For failed jobs, how much did we spend? => failed
    We had a lot of failed jobs. What did they cost? => declined
    what is running in simulation => simulation
    which projects are under utilization => under
    what will the November bill come to => will
    which GPU is best => best
    which project has the best usage => declined
    who has the best usage => best
    how many jobs went through sim last month => declined
    why is my loss NaN => nan
""")
