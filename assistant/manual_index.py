"""Where the manual tells how to do what people ask most. A search by words alone finds mere mentions.

A task's `needs` are all required, and `a|b` is either. Its `also` may be there. Any other word makes it another task.
A place is a page, and some words of a passage in it or the whole of its heading.
"""

from typing import NamedTuple

from assistant.passages import Passage, passages, stems_of


class Task(NamedTuple):
    needs: str
    also: str
    places: tuple[tuple[str, str], ...]


_ANY_TASK = "job run submit start launch make set setup ask mark declare give project card own option flag command"
_ANY_TASK += " people before scheduler slot tool"
_SLURM, _KUBERNETES = "connecting/slurm.md", "connecting/kubernetes.md"
_ADMINS, _LEADERS = "guides/admins.md", "guides/leadership.md"
_OPERATORS, _RESEARCHERS = "guides/operators.md", "guides/researchers.md"
_SUBMITTING = "slurm kubernetes sbatch qos annotation"

# fmt: off
TASKS = (
    Task("unfunded|preemptible|borrow|without", f"{_SUBMITTING} budget spare idle free charge spend using",
         ((_SLURM, "--qos=gpufolio-free"), (_KUBERNETES, "gpufolio/unfunded"))),
    Task("debug|debugging|interactive|session|notebook|jupyter|lane", f"{_SUBMITTING} fast quick short skip queue open",
         ((_SLURM, "--qos=gpufolio-debug"), (_KUBERNETES, "gpufolio/class"))),
    Task("checkpoint|warning|warned|signal", f"{_SUBMITTING} before preempt save enable",
         ((_SLURM, "--signal=B:USR1"), (_KUBERNETES, "gpufolio/checkpoints"), (_SLURM, "This script saves"))),
    Task("not budget|charged", "spend count against",
         ((_SLURM, "--qos=gpufolio-free"), (_KUBERNETES, "gpufolio/unfunded"))),
    Task("longer|extend protection|runtime", "preempt time min minimum",
         ((_RESEARCHERS, "longer protection"), (_SLURM, "min-runtime="))),
    Task("protect|avoid|prevent|stop|keep preempt|killed", "safe",
         ((_RESEARCHERS, "are safe for"), (_RESEARCHERS, "longer protection"), (_SLURM, "--signal=B:USR1"))),
    Task("priority|nice", "lower raise change increase higher order",
         ((_RESEARCHERS, "Its priority orders it"), (_SLURM, "--nice=N"))),
    Task("runtime|protection", f"{_SUBMITTING} min minimum shorter shorten reduce change lower specify",
         ((_SLURM, "min-runtime="), (_KUBERNETES, "gpufolio/min-runtime"), (_RESEARCHERS, "longer protection"))),
    Task("class", f"{_SUBMITTING} change state specify",
         ((_SLURM, "gpufolio class="), (_KUBERNETES, "gpufolio/class"))),
    Task("submit job", "slurm kubernetes sbatch funded cluster",
         ((_RESEARCHERS, "go on submitting"), (_SLURM, "A funded run"), (_KUBERNETES, "Submit a Job"))),
    Task("usage", "check view much", ((_LEADERS, "Open a project for its burn-down"),)),
    Task("quote|estimate|cost", "check advance sbatch script sweep",
         ((_RESEARCHERS, "Jobs → Quote"), (_RESEARCHERS, "gpufolio quote"))),
    Task("why wait|waiting|pending|queued", "out check", ((_RESEARCHERS, "Its page gives the reason"),)),
    Task("check|view|balance|left|remaining balance|budget|left", "much time", ((_RESEARCHERS, "GPU-hours are left"),)),
    Task("login node", "from question", ((_RESEARCHERS, "gpufolio login"),)),
    Task("propose", "next quarter budget time allocation funding write round",
         ((_RESEARCHERS, "Apply for next quarter"),)),
    Task("ask next quarter", "budget time allocation funding more", ((_RESEARCHERS, "Apply for next quarter"),)),
    Task("give back|unused|spare", "back unused spare time budget not won", ((_RESEARCHERS, "Request time"),)),
    Task("give|add time|budget", "more unused back", ((_LEADERS, "Grant gives"), (_RESEARCHERS, "Request time"))),
    Task("more|additional|topup|increase|ask time|budget|topup|allocation|quota", "more additional increase deadline",
         ((_RESEARCHERS, "Request time"),)),
    Task("reserve|reservation|book", "node deadline advance", ((_RESEARCHERS, "Request time"),)),
    Task("add|remove|cap|limit member|people|cap", "add cap limit member people share budget much per usage single",
         ((_RESEARCHERS, "Change → Members"),)),
    Task("move|transfer|grant|fund|shift|reallocate", "time budget another unused more other",
         ((_LEADERS, "Grant gives"),)),
    Task("approve|decide|decline ask|topup", "time more", ((_LEADERS, "requests come to"),)),
    Task("plan|publish|draft", "next quarter budget", ((_LEADERS, "Start a draft"), (_LEADERS, "Press Publish"))),
    Task("open round", "propose funding", ((_LEADERS, "open a round"),)),
    Task("add|make|rename|merge|archive|delete|remove project|portfolio", "two", ((_LEADERS, "New project"),)),
    Task("add|change|set|edit|update price|rate|weight", "model price rate weight", ((_ADMINS, "Budgets → Rates"),)),
    Task("invite|invitation", "people member", ((_ADMINS, "invite each person"),)),
    Task("give|grant|add access|role", "access role member view", ((_ADMINS, "Give roles"),)),
    Task("import|load|upload budget", "file csv", (("reference/importing.md", "Budgets"), (_ADMINS, "First steps"))),
    Task("map|assign|link account", "slurm unassigned", ((_ADMINS, "assign each unassigned"),)),
    Task("import|load|upload sacct|slurm|job|history", "sacct slurm history file",
         (("reference/importing.md", "Jobs from Slurm"), (_OPERATORS, "an export of its jobs"))),
    Task("enforce|enforcing|enforcement|mode", "switch turn change cluster advise put enable",
         ((_ADMINS, "Mode and settings"), (_ADMINS, "once you agree"))),
    Task("pause", "cluster enforcement scheduling", ((_OPERATORS, "press Pause"),)),
    Task("stop|keep|prevent change|changing|write|writing|touch", "scheduler cluster slurm",
         ((_OPERATORS, "press Pause"),)),
    Task("maintenance|drain", "plan node window enter add", ((_OPERATORS, "Enter scheduled work"),)),
    Task("degrade|cordon|uncordon|bad|faulty|sick card|degrade", "hand", ((_OPERATORS, "degrade or return"),)),
    Task("take|put|return service", "out back sick bad faulty", ((_OPERATORS, "degrade or return"),)),
    Task("add|connect|register cluster", "",
         ((_ADMINS, "Mend what the doctor"), (_OPERATORS, "need not be connected"))),
    Task("reclaim|exempt", "idle turn switch enable automatic", ((_OPERATORS, "turns reclaiming"),)),
    Task("repack|defragment", "propose cluster", ((_OPERATORS, "Find a repack"),)),
    Task("api", "rest call access", (("reference/api.md", "The API"), ("reference/people.md", "Tokens"))),
    Task("connect slurm", "cluster", ((_SLURM, "Connect"), (_ADMINS, "Mend what the doctor"))),
    Task("connect kubernetes", "cluster", ((_KUBERNETES, "Connect"), (_ADMINS, "Mend what the doctor"))),
    Task("issue|send statement|bill|invoice", "month monthly",
         (("reference/statements.md", "Statements and members' caps"), ("reference/statements.md", "Issuing"))),
    Task("notice|email|slack", "budget low out turn off change chat",
         (("reference/people.md", "Notices"), ("reference/people.md", "Email and chat"))),
    Task("revoke|delete|remove|cancel token", "api", (("reference/people.md", "can revoke"),)),
    Task("token", "api", (("reference/people.md", "Tokens"),)),
    Task("skip|jump|bypass queue", "quick short small test debug",
         ((_RESEARCHERS, "skips the queue"), (_SLURM, "--qos=gpufolio-debug"))),
    Task("handle|survive|prepare|cope|deal|resume|catch preempt", "training script code after",
         ((_RESEARCHERS, "make long jobs checkpoint"), (_SLURM, "--signal=B:USR1"))),
    Task("export usage|cost|statement|bill", "usage cost spreadsheet csv xlsx file month monthly",
         (("reference/statements.md", "export as CSV"),)),
    Task("downtime|outage plan|enter|announce", "plan enter add node", ((_OPERATORS, "Enter scheduled work"),)),
    Task("undo|revert|reverse import", "wrong bad", (("reference/importing.md", "Undoing an import"),)),
    Task("stop|keep|prevent|protect reclaim", "idle", ((_OPERATORS, "turns reclaiming"),)),
)
# fmt: on


def passages_for(stems: set[str]) -> list[Passage]:
    for task in TASKS:
        needs = [set(stems_of(need)) for need in task.needs.split()]
        if all(need & stems for need in needs) and stems <= set(stems_of(f"{task.needs} {task.also} {_ANY_TASK}")):
            return list(filter(None, (passage_at(*place) for place in task.places)))
    return []


def passage_at(page: str, words: str) -> Passage | None:
    return next((p for p in passages() if p.page == page and (words == p.heading or words in p.text)), None)
