"""Time that projects hold but cannot give away, because approved exceptions or protected runs will be charged to it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from budgets.models import TreeNode
from budgets.quarters import Quarter
from common.errors import Conflict
from common.templatetags.figures import hours

Source = Callable[[Quarter], Mapping[int, int]]
_sources: list[Source] = []
Protected = Callable[[Collection[int]], Mapping[int, int]]
_protected: list[Protected] = []


class TimeIsCommitted(Conflict):
    def __init__(self, project: TreeNode, committed: int) -> None:
        super().__init__(
            f"{project} must keep {hours(committed)} GPU-hours for its approved exceptions.", field="gpu_hours"
        )


def register(source: Source) -> None:
    """For planning, which alone knows the exceptions."""
    if source not in _sources:
        _sources.append(source)


def committed_in(quarter: Quarter) -> Counter[int]:
    """GPU-seconds by project id."""
    return sum((Counter(source(quarter)) for source in _sources), Counter())


def register_protected(source: Protected) -> None:
    """For the bridge, which alone knows the runs."""
    if source not in _protected:
        _protected.append(source)


def protected_in(quarter: Quarter, project_ids: Collection[int]) -> Counter[int]:
    """The GPU-seconds that these projects' runs will be charged before their protections end, by project id."""
    sources = _protected if quarter == Quarter.current() else []
    return sum((Counter(source(project_ids)) for source in sources), Counter())
