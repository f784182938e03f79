"""Settings for `gpufolio demo`, which gives them a throwaway home. The login shortcut exists only under these."""

from portal.settings import *  # noqa: F403
from portal.settings import HOME, TEMPLATES

DEMO = True
ROOT_URLCONF = "portal.demo_urls"
LOGIN_URL = LOGOUT_REDIRECT_URL = "demo"
SESSION_COOKIE_NAME = f"{HOME.name}-login"  # Browsers share cookies between ports, so keep clear of a real portal's.
TEMPLATES[0]["OPTIONS"]["context_processors"].append("demo.views.context")
