"""benchmarks/start_up.py has the times. This holds on to their cause."""

import json

from django.urls import get_resolver

HEAVY = {
    "authlib", "celery", "dash", "django_filters", "django_tables2", "kubernetes", "ldap", "openpyxl",
    "pandas", "plotly", "portal.urls", "prometheus_api_client", "redis", "requests", "rest_framework.fields", "rich",
    "sklearn",
}  # fmt: skip
LOAD_EVERY_COMMAND = """
import sys
from django.conf import settings
from django.core.management import get_commands, load_command_class
assert "numpy" not in sys.modules  # The assistant's commands load it for their forecasts.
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


def test_commands_link_to_every_page_as_the_portal_does():
    def addresses(urlconf):
        known = get_resolver(urlconf).reverse_dict
        return {name: [way[0] for way in known.getlist(name)] for name in known if isinstance(name, str)}

    assert addresses("portal.links") == addresses("portal.urls")


def test_a_link_needs_no_views_until_the_urls_change(gpufolio, tmp_path):
    def loads_views(name):
        result = gpufolio("invite", name, PYTHONPROFILEIMPORTTIME="1")
        assert "/welcome/" in result.stdout
        return "rest_framework.views" in result.stderr

    assert (loads_views("first"), loads_views("second")) == (True, False)
    kept = json.loads((file := tmp_path / "home" / "links.json").read_text())
    file.write_text(json.dumps(kept | {"modules": dict.fromkeys(kept["modules"], 0), "routes": []}))
    assert loads_views("third")
