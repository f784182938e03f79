"""The WSGI application, for servers other than `gpufolio serve`."""

import os

from django.core.wsgi import get_wsgi_application

from portal.warm_up import warm_up

os.environ.setdefault("DJANGO_SETTINGS_MODULE", os.environ.get("GPUFOLIO_SETTINGS", "portal.settings"))
application = get_wsgi_application()
warm_up()
