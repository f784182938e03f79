"""Reads and imports a file of roles, of members' caps and of nodes' caps on cards."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from budgets.imports.summary import Summary, importing_previewed
from budgets.member_caps import set_member_cap
from budgets.models import FormerPath, Role, TreeNode
from budgets.tree import MAX_CARDS, configure_node, set_role
from common.errors import Refused
from common.typos import suggestion
from people.access import require_admin
from people.models import User
from people.users import find_user
from tabular import BadFile, Fault, Source, limits
from tabular.cells import is_unset, label, required_label
from tabular.export import unguarded
from tabular.faults import quoted
from tabular.layout import Layout
from tabular.table import open_table

MAX_ROWS = 10_000
NOTES_SHOWN = 200
NONE = "none"  # In a cell it takes the role or the cap away. An empty cell leaves it as it is.

_LAYOUT = Layout(
    columns={
        "path": ("project path", "project"),
        "user": ("username", "login", "member", "person"),
        "role": (),
        "cap_percent": ("cap", "share", "percent"),
        "max_cards": ("card cap",),
    },
    required=(("path",), ("user", "max_cards")),
    advice="A file of members has the columns path, user, role and cap_percent, or path and max_cards.",
    numbers=("cap_percent", "max_cards"),
)


@dataclass(frozen=True, slots=True)
class MemberRow:
    row: int
    path: str
    user: str
    values: dict[str, Any]  # By column, for the cells that are filled. None takes a role or a cap away.


def read_members(source: Source) -> list[MemberRow]:
    """Every row of the file, or BadFile with all of its faults."""
    rows: list[MemberRow] = []
    with open_table(source, _LAYOUT) as table:

        def percent(text: str) -> int:
            number = label(text).removesuffix("%")
            value = table.numbers.read(number, most=100)
            if number == label(text) and 0 < value <= 1:  # A spreadsheet stores 25% as 0.25.
                if value == 1:
                    raise ValueError("1 could be 1% or 100%. Write 1%, or 100.")
                table.note(row, "cap", "read as a fraction, so that 0.25 is 25%.")
                value *= 100
            if value != int(value):
                raise ValueError(f"{text.strip()} is not a whole percentage. Round it.")
            return int(value)

        parse = table.row_parser(
            {
                "path": lambda text: unguarded(required_label(text, 2_500)),
                "user": lambda text: "" if is_unset(text) else unguarded(label(text)),
                "role": _unless_left_alone(_role),
                "cap_percent": _unless_left_alone(percent),
                "max_cards": _unless_left_alone(lambda text: table.numbers.read_whole(text, most=MAX_CARDS)),
            }
        )
        for row, cells in table:
            if table.skips_total(row, cells) or not (parsed := parse(row, cells)):
                continue
            path, user, *others = parsed
            values = {name: cell[0] for name, cell in zip(list(_LAYOUT.columns)[2:], others, strict=True) if cell}
            if not user and values.keys() != {"max_cards"}:
                table.fault(
                    row, "user" if table.has("user") else "max_cards", "is empty. Fill it in, or remove the row."
                )
            elif user and "max_cards" in values:
                table.fault(row, "max_cards", "caps a whole project, not a person. Give it a row with no user.")
            rows.append(MemberRow(row, path, user, values))
            if len(rows) > MAX_ROWS:
                table.fault(None, None, f"has more than {MAX_ROWS:,} rows. Split it.")
                break
        if not rows and not table.faults:
            table.fault(None, None, "has a header and no rows. Add a row for each member.")
    return rows


def _unless_left_alone(parse: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    """The cell's value in a tuple, which is empty for a cell that says nothing."""
    return lambda text: (None,) if label(text).casefold() == NONE else () if is_unset(text) else (parse(text),)


def _role(text: str) -> str:
    if (role := label(text).casefold()) not in Role.values:
        raise ValueError(f"{quoted(text)} is not a role. Use one of: {', '.join(Role.values)} or {NONE}.")
    return role


def import_members(*, actor: User | None, source: Source, dry_run: bool = False, confirm: str | None = None) -> Summary:
    """Roles and caps that the file lacks stand. The summary's notes name each change."""
    require_admin(actor, "import members")
    rows = read_members(source)
    cause = "Members and caps were imported"
    with importing_previewed(source, "row", dry_run, actor=actor, cause=cause, confirm=confirm) as summary:
        importer = _Importer(actor)
        for row in rows:
            importer.apply(row)
            if len(importer.faults) >= limits.FAULTS_KEPT:
                break
        if importer.faults:
            raise BadFile(source.name, importer.faults)
        summary.count(*(importer.outcomes[name] for name in ("new", "changed", "unchanged")))
        notes = importer.replaced + importer.added
        summary.notes += notes[:NOTES_SHOWN]
        if len(notes) > NOTES_SHOWN:
            summary.notes.append(f"And {len(notes) - NOTES_SHOWN:,} more changes.")
    return summary


class _Importer:
    def __init__(self, actor: User | None) -> None:
        self._actor = actor
        self._nodes = {former.key: former.node for former in FormerPath.objects.select_related("node")}
        self._nodes |= {node.key: node for node in TreeNode.objects.all()}
        self._firsts: dict[tuple[TreeNode, User | None], MemberRow] = {}
        self.faults: list[Fault] = []
        self.outcomes: Counter[str] = Counter()
        self.replaced: list[str] = []  # Changes to what was there, which are named before additions.
        self.added: list[str] = []

    def apply(self, row: MemberRow) -> None:
        try:
            node, user = self._node(row.path), find_user(row.user) if row.user else None
            first = self._firsts.setdefault((node, user), row)
            if first.values != row.values:
                raise Refused(f"Row {first.row} says something else about {user or node}. Keep one.", field="path")
            changes = list(self._change_member(node, user, row.values) if user else self._cap_cards(node, row.values))
        except Refused as error:
            column = {"username": "user", "project": "path", "percent": "cap_percent"}.get(
                error.field or "", error.field
            )
            self.faults.append(Fault(row.row, column or "path", str(error)))
            return
        for subject, before, after in changes:
            words = f"{subject}: {NONE if before is None else before} → {NONE if after is None else after}."
            (self.added if before is None else self.replaced).append(words)
        is_new = all(before is None for _, before, _ in changes)
        self.outcomes["unchanged" if not changes else "new" if is_new else "changed"] += 1

    def _node(self, path: str) -> TreeNode:
        key = "/".join(" ".join(part.split()) for part in path.casefold().strip("/ ").split("/"))
        if key not in self._nodes:
            hint = suggestion(path, [node.path for node in self._nodes.values()]) if len(self.faults) < 20 else ""
            raise Refused(f"There is no project or portfolio {quoted(path)}.{hint or ' Import its budget first.'}")
        return self._nodes[key]

    def _change_member(self, node: TreeNode, user: User, values: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """A row that names no role keeps the one that is held, and makes a member of someone who has none."""
        held = node.memberships.filter(user=user).values_list("role", flat=True).first()
        role = values.get("role", held or Role.MEMBER.value)
        if role != held:
            set_role(actor=self._actor, node=node, user=user, role=role)
            yield f"Role of {user.username} on {node}", held, role
        cap = node.member_caps.filter(user=user).values_list("percent", flat=True).first()
        if (percent := values.get("cap_percent", cap)) != cap:
            set_member_cap(actor=self._actor, project=node, user=user, percent=percent)
            yield f"Cap of {user.username} on {node}, in percent", cap, percent

    def _cap_cards(self, node: TreeNode, values: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        node.refresh_from_db()
        if (before := node.max_cards) != values["max_cards"]:
            configure_node(actor=self._actor, node=node, limits=(values["max_cards"], node.allowed_pools))
            yield f"Card cap of {node}", before, node.max_cards
