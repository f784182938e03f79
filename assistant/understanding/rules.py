"""Which measure a set of senses asks for. A rule fits only if it has a place for every sense in the question.

`needs` are all required: `a|b` is either, and `!a` must be absent. Upper case stands for a slot that is filled, ONE for
a question about a single job, UNIT for "an H100", BILLABLE for a whole month or quarter, ENDED for a past month,
COUNTED for "how many jobs", and AFTER_X for a follow-up to measure X. `also` may be there, and change nothing.
"me" fills the user, unless it is in `also`.
`sets` fills slots: `slot=value`, or `sense>slot=value` if that sense is there. The first to fill a slot wins.
"""

from dataclasses import dataclass

# These change no measure's meaning.
HARMLESS = frozenset(
    {"much", "many", "which", "past", "we", "it", "gpu", "anywhere", "hello", "thanks", "have", "site", "big"}
)


@dataclass(frozen=True, slots=True)
class Rule:
    measure: str
    needs: str
    also: str = ""
    sets: str = ""

    def is_met_by(self, senses: set[str]) -> bool:
        return all(
            need[1:] not in senses if need[0] == "!" else not senses.isdisjoint(need.split("|"))
            for need in self.needs.split()
        )

    @property
    def placed(self) -> set[str]:
        needed = (sense for need in self.needs.split() for sense in need.split("|"))
        conditions = (setting.partition(">")[0] for setting in self.sets.split() if ">" in setting)
        return {*HARMLESS, *needed, *self.also.split(), *conditions}

    def slots_for(self, senses: set[str]) -> dict[str, str]:
        slots: dict[str, str] = {}
        for setting in self.sets.split():
            condition, _, assignment = setting.rpartition(">")
            if not condition or condition in senses:
                slots.setdefault(*assignment.split("="))
        return slots


def _each(slot: str, senses: str) -> str:
    """Each of these senses fills the slot with its own name."""
    return " ".join(f"{sense}>{slot}={sense}" for sense in senses.split())


JOB = "job latest now lately status take"
WAITS = "waiting queue start run running submit"
STOPS = "stopped|preempted|failed|cancelled|timeout"
ENDINGS = _each("state", "node_failed failed cancelled timeout preempted stopped completed") + " finish>state=completed"
CLASS = _each("job_class", "debug interactive batch training serving")
AMOUNT = "hours gpu_hours"
BUDGET = f"end_of me budget quota now status {AMOUNT}"
UNITS = "in_card_hours>figure=card_hours in_cost>figure=cost in_gpu_hours>figure=gpu_hours cost>figure=cost "
UNITS += "card_hours>figure=card_hours per_day>figure=daily share>figure=share gpu_hours>figure=gpu_hours"
FUNDING = _each("state", "unfunded funded")
LOSSES = "fragmentation>state=fragmented sick>state=down outage>state=down head_of_line>state=head_of_line "
LOSSES += "quota>state=quota no_demand>state=no_demand"
HELD_TIME = "hours card_hours gpu_hours share cost"
SPANS = "wait>figure=wait waiting>figure=wait running>figure=runtime run>figure=runtime"

# fmt: off
RULES = (
    Rule("help", "abilities", "me can"),
    Rule("help", "help !ONE !we !much !which !gpu !AFTER_JOB"),

    # A cluster's settings
    Rule("setting", "grace !idle", "how_long preempted setting job jobs me get stopped before hours cluster when",
         "text=grace"),
    Rule("setting", "debug limit|most|how_long|can|setting|installed|time_limit",
         "limit most how_long can setting job jobs run me use time_limit hours get cluster asked big", "text=debug"),
    Rule("setting", "debug many gpu !past !have !we !me !PROJECT", "job jobs get", "text=debug"),
    Rule("setting", "interactive limit|most|how_long|can|setting|time_limit|timeout",
         "limit most how_long can setting job jobs run "
         "me use time_limit hours get idle latest before cluster stopped finish", "text=interactive"),
    Rule("setting", "protected !JOB !AFTER_JOB !latest !me",
         "how_long setting job jobs funded preempted run before most limit hours cluster", "text=protection"),
    Rule("setting", "protected how_long !JOB !AFTER_JOB !latest", "me job jobs funded preempted", "text=protection"),
    Rule("setting", "how_long before preempted can !JOB", "job jobs me run funded get", "text=protection"),
    Rule("setting", "idle limit|setting|policy|before|grace", "limit setting policy before grace how_long job jobs can "
         "me stopped get cluster utilization", "text=idle"),
    Rule("setting", "reclaim !past !PERIOD", "idle setting policy before how_long job jobs cluster when get now",
         "text=idle"),
    Rule("advice", "advice", "job jobs preempted stopped would"),
    Rule("setting", "mode", "cluster now running run status budget or policy setting", "text=mode"),
    Rule("setting", "policy", "cluster now running run use using or jobs setting", "text=policy"),
    Rule("setting", "TEXT", "setting cluster now"),
    Rule("setting", "setting CLUSTER|cluster", "now", "text=policy"),

    # Work that is only planned
    Rule("quote", "HOURS GPUS|MODEL afford|cost|would|lasts|much|many|can|future|price|budget !past !JOB",
         f"take get make afford cost would lasts can future price job jobs run running use using left {BUDGET} "
         "card_hours submit bill "
         "when"),

    Rule("quote", "HOURS GPUS would past !JOB", "job jobs run cost use"),
    Rule("quote", "GPUS would when|how_long !HOURS !JOB", "job submit now start run wait future me get before",
         "hours=1"),

    # One job
    Rule("fragmentation", "ONE fragmentation", f"{JOB} help would future start why"),
    Rule("remedies", "ONE sooner|help|fewer", f"{JOB} {WAITS} sooner help fewer how_to can get make would future or"),
    Rule("remedies", "sooner me", f"{WAITS} jobs help how_to can get make"),
    Rule("remedies", "ONE how_to start|run|running", f"{JOB} {WAITS} get make"),
    Rule("efficiency", "ONE efficient|inefficient|utilization|idle|waste|memory|busy",
         f"{JOB} efficient inefficient utilization idle waste memory busy use using why {HELD_TIME} mean low most "
         "running left"),
    Rule("status", "ONE how_long past waiting|wait|queue", f"{JOB} before start submit", "figure=wait"),
    Rule("status", "ONE how_long take !future", JOB, "figure=runtime"),
    Rule("status", "ONE how_long past", f"{JOB} running run go", "figure=runtime"),
    Rule("finish", "ONE finish|completed when|how_long|future", f"{JOB} when how_long future before run running"),
    Rule("finish", "ONE time_limit", f"{JOB} how_long when asked submit setting"),
    Rule("finish", "JOB how_long limit|can run|running", JOB),
    Rule("finish", "ONE how_long|hours left !budget", f"{JOB} run running future"),
    Rule("finish", "ONE how_long future run|running|take !before !start", JOB),
    Rule("status", "ONE hours wait|waiting|queue !future", f"{JOB} {WAITS} use before", "figure=wait"),
    Rule("status", "ONE hours run|running !future !use", JOB, "figure=runtime"),
    Rule("status", "ONE how_long !AFTER_WAITING !AFTER_START", f"{JOB} run running", "figure=runtime"),
    Rule("status", "ONE project|account|who|payer cost|use|statement|bill|payer", f"{JOB} cost budget"),
    Rule("status", "ONE which budget use !past !much !many !hours !gpu_hours !cost !share", JOB),
    Rule("job_cost", "ONE cost|use|gpu_hours|card_hours|hours",
         f"{JOB} cost bill use gpu_hours card_hours hours budget run using"),
    Rule("job_cost", "JOB price", JOB),
    Rule("status", "ONE protected", f"{JOB} how_long when before future preempted finish can funded"),
    Rule("status", "ONE preempted can|future", f"{JOB} can future get when"),
    Rule("start", "ONE when|how_long|future !past !why", f"{JOB} {WAITS} when how_long future wait before get can"),
    Rule("start", "ONE|me place", f"{JOB} {WAITS} jobs where"),
    Rule("start", "ONE|me where queue|waiting", f"{JOB} queue waiting"),
    Rule("start", "me how_long future wait", JOB),
    Rule("status", "JOB many jobs", JOB),
    Rule("stopped", f"ONE {STOPS}|happened", f"{JOB} why who when get happened wrong times or stopped preempted failed "
         "cancelled timeout refund", ENDINGS.removesuffix(" completed>state=completed finish>state=completed")),
    Rule("stopped", "me why|who preempted|stopped !jobs", "why who get lately", "preempted>state=preempted"),
    Rule("waiting", "ONE why|wrong|not start|run|running|waiting|wait|queue|submit",
         f"{JOB} {WAITS} why wrong not wait future free can get"),
    Rule("waiting", "ONE waiting !when !who !or", f"{JOB} {WAITS}"),
    Rule("waiting", "ONE why|wrong !cost", JOB),
    Rule("waiting", "me why waiting|wait !jobs", JOB),
    Rule("status", "ONE wait !future", f"{JOB} queue", "figure=wait"),
    Rule("status", "ONE", f"{JOB} {WAITS} where who when owner user project account node cluster model finish "
         "completed "
         "funded unfunded using asked or healthy installed member class get failed use go"),

    # Budgets
    Rule("statement", "statement|cost_centre|COST_CENTRE|payer",
         "statement cost bill issued use hours card_hours status breakdown latest get"),
    Rule("statement", "cost_centre where|go", "statement cost bill use where go"),
    Rule("statement", "bill|issued BILLABLE|issued|latest", "cost issued latest status breakdown get"),
    Rule("statement", "bill|statement future ENDED", "cost bill statement issued"),
    Rule("statement", "award|AWARD cost|use PERIOD", "cost use"),
    Rule("awards", "award|AWARD", f"{BUDGET} award left use cost when runs_out finish underspend future how_long "
         "lasts"),
    Rule("member_caps", "limit member|user|who|me|USER !gpu",
         f"member user who left use share now status can setting {AMOUNT} budget"),
    Rule("member_caps", "USER left", f"{AMOUNT} budget now"),
    Rule("member_caps", "USER can use", f"{AMOUNT} budget now"),
    Rule("balance", "committed", f"{BUDGET} jobs running waiting left"),
    Rule("brief", "brief"),
    Rule("brief", "status PERIOD !PROJECT !USER !CLUSTER !budget !gpu", "go"),
    Rule("moves", "moves", f"{BUDGET} project where who help"),
    Rule("limits", "runs_out|spent|use happened", f"{BUDGET} when would jobs future"),
    Rule("limits", "limit|most gpu|limit !cost !use !hours !gpu_hours !card_hours !using !MODEL !project !user !who "
         "!cluster",
         "me can setting get"),
    Rule("runs_out", "spent when future", BUDGET, "state=short"),
    Rule("runs_out", "spent", f"{BUDGET} runs_out lately", "state=spent"),
    Rule("runs_out", "underspend", f"{BUDGET} future forecast quarter_end rate_so_far when", "state=lasts"),
    Rule("runs_out", "future|forecast|quarter_end left|idle|use budget|left|quarter_end|forecast",
         f"{BUDGET} future forecast quarter_end rate_so_far left idle use when", "idle>state=lasts"),
    Rule("runs_out", "runs_out|forecast",
         f"{BUDGET} runs_out forecast when how_long future quarter_end rate_so_far left "
         "first before lately would lasts pace or speed", "runs_out>state=short"),
    Rule("runs_out", "lasts", f"{BUDGET} when how_long future quarter_end rate_so_far left before get use would",
         "not>state=short"),
    Rule("runs_out", "how_long|when budget|left|hours|quota|AFTER_BALANCE|AFTER_RUNS_OUT|PROJECT "
         "future|left|latest|go !past",
         f"{BUDGET} future left latest go rate_so_far"),
    Rule("runs_out", "when AFTER_BALANCE"),
    Rule("balance", "pace !MODEL", f"{BUDGET} use using speed fast lagging run running go", "figure=pace"),
    Rule("balance", "speed use|using|go|budget !MODEL", f"{BUDGET} use using go", "figure=pace"),
    Rule("free", "many left gpu|MODEL !PROJECT !PERIOD", "now"),
    Rule("balance", "left share|in_share", f"{BUDGET} share", "figure=share_left"),
    Rule("balance", "left", f"{BUDGET} use free in_gpu_hours can compare quarter_end get", "figure=remaining"),
    Rule("balance", "free|idle budget|quota|gpu_hours !cost !PERIOD !waste", f"{BUDGET} use using", "figure=remaining"),
    Rule("balance", "MODEL can buy|afford|use|get hours|card_hours", f"{BUDGET} left card_hours", "figure=remaining"),
    Rule("balance", "can use much|many !MODEL !USER !gpu !past", f"{BUDGET} compare more", "figure=remaining"),
    Rule("balance", "free hours PROJECT|we !MODEL !past", BUDGET, "figure=remaining"),
    Rule("balance", "idle budget", f"{BUDGET} go", "figure=remaining"),
    Rule("balance", "budget|quota share|in_share use|go|using !MODEL", f"{BUDGET} share", "figure=share"),
    Rule("balance", "budget|quota use !MODEL !me !who !user !where !breakdown",
         "budget quota now status hours gpu_hours compare",
         "figure=used"),
    Rule("balance", "budget utilization !MODEL", f"{BUDGET} share price", "figure=share"),
    Rule("balance", "budget|quota status", BUDGET, "figure=remaining"),
    Rule("balance", "budget|quota|allocated !USER budget|quota|hours|gpu_hours|much",
         f"{BUDGET} allocated get big installed future "
         "breakdown in_gpu_hours funded grant", "figure=budget"),
    Rule("balance", "allocated PROJECT|we|project !gpu !now !MODEL !USER", "get", "figure=budget"),
    Rule("balance", "hours|gpu_hours have !MODEL !past", f"{BUDGET} get", "figure=remaining"),
    Rule("balance", "much have PROJECT|we !gpu !MODEL !past", f"{BUDGET} get", "figure=remaining"),
    Rule("balance", "hours|gpu_hours have past !MODEL", BUDGET, "figure=budget"),
    Rule("balance", "hours|gpu_hours have MODEL !past", BUDGET, "figure=remaining"),
    Rule("balance", "status PROJECT|we !gpu !anywhere !CLUSTER", BUDGET),
    Rule("spending", "delivered card_hours|CLUSTER|cluster|MODEL|model", "hours",
         "gpu_hours>figure=gpu_hours figure=card_hours"),
    Rule("delivery", "starved|little_demand", f"{AMOUNT} owed delivered get budget now lately",
         _each("state", "starved little_demand")),
    Rule("delivery", "shortfall", f"{AMOUNT} owed delivered get compare", "figure=shortfall"),
    Rule("delivery", "owed delivered|get", f"{AMOUNT} me delivered get share in_share compare now status"),
    Rule("delivery", "delivered share|in_share|worst|best|price", f"{AMOUNT} share in_share price"),
    Rule("delivery", "owed", f"{AMOUNT} me", "figure=owed"),
    Rule("delivery", "delivered !tokens", f"{AMOUNT} me status efficient get",
         "hours>figure=delivered gpu_hours>figure=delivered "
         "much>figure=delivered"),
    Rule("delivery", "get past PROJECT|we !MODEL !gpu", AMOUNT, "figure=delivered"),
    Rule("delivery", "asked hours|gpu_hours|much !now", AMOUNT, "figure=asked"),
    Rule("ledger", "ledger|transfer|refund|grant|carry_over|adjustment",
         f"{BUDGET} ledger get latest lately make delivered",
         _each("state", "transfer refund grant carry_over adjustment")),
    Rule("supply", "supply", f"{BUDGET} healthy funded compare future"),
    Rule("requests", "requests", "me waiting open now status budget hours"),
    Rule("rounds", "round", "when open owed budget now status future me submit finish"),
    Rule("maintenance", "maintenance", "when future now"),
    Rule("members", "member|lead|owner !use", "me who user member get", _each("state", "lead owner")),
    Rule("members", "who|user PROJECT|we !gpu !past !much !it", "who user"),
    Rule("projects", "project|portfolio !much !gpu !PERIOD", "me member can now"),

    # Prices
    Rule("tokens", "tokens", "cost price delivered mean model use serving"),
    Rule("rates", "price|weight !idle !failed !preempted !completed",
         "price weight hour cost now use gpu_hours card_hours "
         "budget me hours more lately", "weight>figure=weight model>by=model least>by=model most>by=model"),
    Rule("rates", "UNIT cost|much !past !PERIOD !PROJECT !USER !use", "cost bill now hour me run"),
    Rule("rates", "hour cost|much|use|many !past !PROJECT", "cost use now gpu_hours hours budget me run take",
         "least>by=model most>by=model"),
    Rule("rates", "cost most|least gpu !past !PERIOD !PROJECT !USER !we !me !use !hours !project !user !who !job !jobs "
         "!cluster !portfolio !idle", "", "by=model"),
    Rule("rates", "MODEL|model cost !past !PERIOD !PROJECT !USER !we !me !use !hours !breakdown", "now more",
         "model>by=model"),

    # Idleness and losses
    Rule("job_report", "job|jobs idle|waste most|worst|LIMIT|PERIOD|past !now !running",
         f"job jobs idle waste {HELD_TIME} left using take",
         "by=job figure=idle order=most"),
    Rule("job_report", "job|jobs utilization|efficient most|least|worst|best", "job jobs utilization efficient",
         "by=job figure=utilization worst>order=least best>order=most"),
    Rule("job_report", "job|jobs inefficient", "job jobs most", "by=job figure=utilization order=least"),
    Rule("job_report", "job|jobs cost|use|card_hours|hours most|least|ABOVE !now !user !who !project",
         "job jobs use hours big run", "by=job in_cost>figure=cost cost>figure=cost in_card_hours>figure=card_hours "
         "card_hours>figure=card_hours"),
    Rule("idle_jobs", "job|jobs|who|me idle|waste !PERIOD !past !hours !card_hours !cost !share !most !much",
         "job jobs using now idle waste running left"),
    Rule("idle_jobs", "idle|waste now user|project|who|job|jobs|PROJECT|USER", "job jobs using idle waste"),
    Rule("idle_jobs", "idle job|jobs running", "job jobs now using"),
    Rule("waste", "loss|waste|hours|card_hours|cost fragmentation|sick|outage|head_of_line|quota|no_demand",
         f"loss waste {HELD_TIME} why owed node waiting", LOSSES),
    Rule("waste", "waste|loss !idle !who !user !project !cluster !model !me !PROJECT !USER",
         f"waste loss {HELD_TIME} where why most big breakdown source reason lately"),
    Rule("waste", "why idle|free|low PERIOD|low", "idle free low utilization occupancy"),
    Rule("waste", "where go gpu !hours !budget !we"),
    Rule("idle", "idle !PERIOD !hours !card_hours !gpu_hours !cost !price !share !waste",
         "why now node jobs waiting when free using"),
    Rule("idle", "why free|AFTER_FREE", "now jobs waiting node"),
    Rule("idle_time", "idle|waste", "idle waste hours gpu_hours using left use lately jobs loss big",
         "cost>figure=idle_cost in_share>figure=idle_rate share>figure=idle_rate price>figure=idle_rate "
         "in_card_hours>figure=idle card_hours>figure=idle"),
    Rule("actions", "help we|which !ONE !fragmentation !AFTER_IDLE !AFTER_JOB", "most first waste now me would"),
    Rule("scorecard", "scorecard", "help status compare"),

    # Cards
    Rule("fragmentation", "fragmentation",
         "help why now status sick would can future wrong free node cluster jobs waiting"),
    Rule("fragmentation", "help AFTER_IDLE|AFTER_FREE", "me"),
    Rule("readings", "heat|power", "most now running using use", "by=card power>figure=power heat>figure=temperature"),
    Rule("outages", "outage|node_failed !jobs !job", "node lately times when"),
    Rule("outages", "sick|failed node|gpu|NODE PERIOD|past|lately !AT !jobs !how_long !when",
         "node lately sick failed times"),
    Rule("sick", "sick|healthy", "sick healthy node why now status wrong or not how_long when cluster"),
    Rule("sick", "wrong|failed gpu|node|NODE|CLUSTER|anywhere !jobs", "node now"),
    Rule("sick", "why AFTER_SICK"),
    Rule("occupancy", "occupancy|availability !now", "mean share price status lately in_share",
         _each("figure", "occupancy availability")),
    Rule("held", "occupancy|utilization|busy now|AT !we !me !PROJECT !USER", "now share status price", "figure=share"),
    Rule("held", "busy !PERIOD !past", "share status", "many>figure=held figure=share"),
    Rule("spending", "busy most|least use"),
    Rule("spending", "busy most day|week|month"),
    Rule("occupancy", "busy|free|using PERIOD|past !AT !hours !who !user !project", "mean share"),
    Rule("utilization", "utilization|efficient", "utilization efficient mean share price use using jobs status lately "
         "in_share low"),
    Rule("free", "GPUS get|afford|run|start can|now|free !HOURS",
         "get afford run start can now free me job node where how_to"),
    Rule("free", "GPUS how_to|where get|run", "now me job"),
    Rule("free", "where|how_to free", "me"),
    Rule("free", "free", "now me can get use where job run status"),
    Rule("held", "using|allocated|use !we !me !who !user !project !PROJECT !USER !jobs !PERIOD now|AT|using|allocated",
         "now", "share>figure=share"),

    # Many jobs
    Rule("queue", "who NODE !PERIOD !past", "who using running now", "state=running"),
    Rule("queue", "run AT", "jobs", "state=running"),
    Rule("queue", "first submit waiting", "job jobs queue", "by=job figure=wait state=waiting order=most"),
    Rule("queue", "how_long most waiting|wait|queue|running|run job|jobs|who|now !PERIOD", "job jobs now who queue",
         f"by=job {SPANS} running>state=running run>state=running state=waiting"),
    Rule("queue", "how_long most waiting !PERIOD !cluster !project !user", "", "by=job figure=wait state=waiting"),
    Rule("jobs", "how_long most job|jobs !waiting", "job jobs", f"by=job {SPANS} figure=runtime state=ran"),
    Rule("waits", "most how_long wait !job !jobs !now !project !cluster !class !spec", "lately",
         "figure=longest order="),
    Rule("queue", "in_seconds running !waiting", "job jobs now how_long", "state=running figure=runtime"),
    Rule("waits", "gave_up", "jobs waiting wait queue", "figure=gave_up"),
    Rule("waits", "wait|waiting|queue|start wait|median|mean|p90|past|jobs wait|median|mean|p90|how_long !now "
         "!in_seconds",
         "wait waiting queue start how_long jobs job before get lately hours run",
         f"{CLASS} {_each('figure', 'p90 median mean')}"),
    Rule("preemptions", "preempted", "jobs job times get lately happened"),
    Rule("queue", "waiting|queue|running|using|AT|now jobs|job|waiting|queue|running|using !PERIOD !cost !hours",
         "jobs job queue now status why asked wait installed how_long where use lately get",
         f"{CLASS} waiting>state=waiting running>state=running using>state=running reason>state=waiting "
         "queue>state=waiting quota>by=reason "
         "in_cards>figure=cards big>figure=cards in_seconds>figure=wait gpu>figure=cards using>figure=cards"),
    Rule("queue", "waiting|queue gpu would", "jobs waiting queue", "state=waiting figure=cards"),
    Rule("queue", "first|place !ONE", "job jobs queue waiting who now", "state=waiting"),
    Rule("queue", "jobs why not start|running|run", "start running run now", "state=waiting"),
    Rule("queue", "gpu PROJECT|USER|user|project|who have|most !past !PERIOD", "now", "state=running figure=cards"),
    Rule("queue", "many gpu PROJECT|USER now", "", "state=running figure=cards"),
    Rule("queue", "use now", "", "state=running figure=cards"),
    Rule("queue", "status USER|me", "now jobs"),
    Rule("queue", "jobs !PERIOD !past !latest !LIMIT !most !submit !ever", "status", CLASS),
    Rule("spending", "much run past|PERIOD !jobs !job", "", f"{FUNDING} {UNITS}"),
    Rule("jobs", "jobs running PERIOD|past", "job ever", f"{CLASS} state=ran"),
    Rule("jobs", "jobs|job|run|submit|failed !cost !hours !use", "jobs job lately why get ever status",
         f"{CLASS} {ENDINGS} submit>state=submitted run>state=ran start>state=started "
         "latest>figure=newest big>figure=cards in_cards>figure=cards share>figure=share price>figure=share"),
    Rule("held", "status AT", "cluster"),
    Rule("overview", "status CLUSTER|cluster|anywhere|gpu", "cluster now"),
    Rule("queue", "which NODE !installed !memory !model !gpu", "now", "state=running"),
    Rule("hardware", "node many !PERIOD !AT !past", "node installed now", "figure=nodes"),
    Rule("hardware", "node|NODE|model|cluster|installed|gpu|MODEL|CLUSTER|memory !much !PERIOD !AT !past !PROJECT "
         "!USER",
         "installed now status memory big vendor"),
    Rule("hardware", "much memory|gpu installed|have|memory", "installed memory"),

    # Usage
    Rule("spending", "use|cost|hours|gpu_hours|card_hours|funded|unfunded|using|breakdown !COUNTED",
         "use hours bill breakdown where go run jobs using status source take get", f"{FUNDING} {UNITS} trend>by=week"),
    Rule("spending", "use|cost|breakdown budget|quota !share", "use hours breakdown where go status source",
         f"{FUNDING} {UNITS}"),
    Rule("spending", "use|cost per_day mean", "use hours mean", "figure=daily"),
    Rule("spending", "much PROJECT !gpu !have"),
    Rule("spending", "where go", "budget quota hours"),
    Rule("spending", "why low|go|AFTER_BALANCE", "budget left low go"),
    Rule("spending", "most|least who|user|project|portfolio|day|week|month"),

    Rule("spending", "compare PROJECT|USER|PERIOD"),

    Rule("buy", "buy", "more compare would or lasts"),
    Rule("thanks", "thanks !which !much !many"),
    Rule("help", "hello !which !much !many"),
)
# fmt: on
