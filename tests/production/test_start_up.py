"""benchmarks/start_up.py has the times. This holds on to their cause."""

HEAVY = {
    "authlib", "celery", "dash", "django_filters", "django_tables2", "kubernetes", "ldap", "numpy", "openpyxl",
    "pandas", "plotly", "portal.urls", "prometheus_api_client", "redis", "requests", "rest_framework.fields", "rich",
    "sklearn",
}  # fmt: skip
LOAD_EVERY_COMMAND = """
import sys
from django.conf import settings
from django.core.management import get_commands, load_command_class
for name, app in get_commands().items():
    if app in settings.GPUFOLIO_APPS:
        load_command_class(app, name).create_parser("gpufolio", name)
print(*sys.modules)
"""


def test_no_command_loads_a_heavy_module_before_it_needs_it(gpufolio, tmp_path):
    broker = f"redis+socket://{tmp_path}/unused"
    loaded = gpufolio("shell", "--no-imports", "-c", LOAD_EVERY_COMMAND, GPUFOLIO_BROKER_URL=broker).stdout.split()
    assert "portal.management.commands.serve" in loaded
    assert HEAVY & set(loaded) == set()
