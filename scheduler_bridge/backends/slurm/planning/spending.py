"""Notes what has no budget, since Slurm may start a job there before the next cycle. Such a run is unfunded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scheduler_bridge.backends.slurm.planning.context import Context, machines


def note_spending(context: Context) -> None:
    """Unassigned accounts count as spent. A project with an approved exception is charged even so."""
    notes, exempt = context.notes, {exemption.project_id for exemption in context.snapshot.exemptions}
    node_ids = defaultdict(list)
    for node in context.snapshot.nodes:
        node_ids[node.model_key].append(node.id)

    def since(names: Iterable[str], known: Mapping[str, int]) -> dict[str, int]:
        return {name: known.get(name, context.now_s) for name in names}

    spent, spent_models, spent_users = [], {}, {}
    for name in filter(context.scope.has_account, context.site.accounts):
        project = context.projects.get(name)
        if project and project.id in exempt:
            continue
        if project is None or project.is_spent:
            spent.append(name)
            continue
        if models := [model for model in node_ids if project.earmarks and project.balance_on(model) <= 0]:
            spent_models[name] = since(models, notes.spent_models.get(name, {}))
        if users := [user for user, left in project.member_balances.items() if left <= 0]:
            spent_users[name] = since(users, notes.spent_users.get(name, {}))
    notes.spent, notes.spent_models, notes.spent_users = since(spent, notes.spent), spent_models, spent_users
    notes.model_nodes = {model: sorted(machines(ids)) for model, ids in node_ids.items()} if spent_models else {}
