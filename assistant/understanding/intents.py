"""What a question may ask."""

from enum import StrEnum


class Intent(StrEnum):
    """A tie goes to the earlier."""

    CHANGE = "change"
    DEFINE = "define"
    STOPPED = "stopped"
    RUNS_OUT = "runs_out"
    FRAGMENTATION = "fragmentation"
    REMEDIES = "remedies"
    START = "start"
    SPENDING = "spending"
    SICK = "sick"
    IDLE = "idle"
    WAITING = "waiting"
    BALANCE = "balance"
    FREE = "free"
    QUEUE = "queue"
    STATUS = "status"
    HELP = "help"
    THANKS = "thanks"
    UNKNOWN = "unknown"


ABOUT_A_JOB = {Intent.WAITING, Intent.START, Intent.REMEDIES, Intent.STOPPED, Intent.STATUS}
ABOUT_A_BUDGET = {Intent.BALANCE, Intent.SPENDING, Intent.RUNS_OUT}
ABOUT_CARDS = {Intent.IDLE, Intent.SICK, Intent.FREE, Intent.FRAGMENTATION}
