"""What `gpufolio --help` prints: the product's commands, without Django's own."""

from django.conf import settings
from django.core.management import get_commands, load_command_class

GROUPS = {  # The most used come first.
    "Every day": "serve demo balance quote why ask report login logout",
    "Importing": "import_budgets import_nodes import_jobs import_rates import_members import_snapshot undo_import",
    "Budgets": "export_budgets issue_statement close_period",
    "Clusters": "connect doctor cluster telemetry repack cycle release submit_hook kubernetes",
    "People and their tools": "invite changepassword token tokens mcp",
    "Upkeep": "backup restore migrate audit summarize rebuild_usage",
    "Replays": "compare_hardware simulate",
    "Placement research": "evolve pack",
}


def overview() -> str:
    apps, width = get_commands(), max(len(name) for names in GROUPS.values() for name in names.split())
    lines = ["Usage: gpufolio COMMAND [OPTIONS]", ""]
    for heading, names in GROUPS.items():
        lines.append(f"{heading}:")
        for name in names.split():
            first_sentence = load_command_class(apps[name], name).help.split(". ")[0].rstrip(".")
            lines.append(f"  {name:<{width}}  {first_sentence}")
        lines.append("")
    lines.append("`gpufolio COMMAND --help` explains one. Django's commands, such as `showmigrations`, work too.")
    lines.append(f"Data lives in {settings.HOME} (set GPUFOLIO_HOME to move it).")
    return "\n".join(lines)
