"""Settings, read from `GPUFOLIO_*` environment variables. docs/reference/settings.md lists them."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from environ import Env

from portal import environment as env

PACKAGE = Path(__file__).resolve().parent
HOME = env.home()
SECRET_KEY = env.secret_key(HOME)
DEBUG = False
DEMO = False

# The site

TIME_ZONE = env.time_zone()
FISCAL_YEAR_START_MONTH = env.number("FISCAL_YEAR_START_MONTH", 1, most=12)
FISCAL_YEAR_NAMED_BY = env.text("FISCAL_YEAR_NAMED_BY", "end", among=("start", "end"))
CURRENCY = env.text("CURRENCY", "USD")
CARRY_OVER_PERCENT = env.number("CARRY_OVER_PERCENT", 0, least=0, most=100)
MAX_UPLOAD_BYTES = env.number("MAX_UPLOAD_MB", 1024) * 2**20
# A quarter's telemetry must still be there when the quarter is closed.
TELEMETRY_DAYS = env.number("TELEMETRY_DAYS", 800, least=200, most=36_500)
CYCLE_S = env.number("CYCLE_S", 30, most=3600)
HOOK_DIR = env.text("HOOK_DIR")
LEASE_S = env.number("LEASE_S", 180, most=3600)

PUBLIC_URL = env.text("URL").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.items("ALLOWED_HOSTS")]
if PUBLIC_URL:
    _public = urlsplit(PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.hostname or "")
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$"]
    SILENCED_SYSTEM_CHECKS = ["security.W021"]  # Browsers' preload list takes whole domains, which are not ours.
TRUSTED_PROXY = env.text("TRUSTED_PROXY")

# The assistant's optional language model

LLM_URL = env.text("LLM_URL")
LLM_MODEL = env.text("LLM_MODEL")
LLM_KEY = env.text("LLM_KEY")
LLM_TIMEOUT_S = env.number("LLM_TIMEOUT_S", 20, most=100)

# Signing in

OIDC_ISSUER = env.text("OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("OIDC_CLIENT_SECRET")
OIDC_SCOPES = env.text("OIDC_SCOPES", "openid profile email")
OIDC_USERNAME_CLAIM = env.text("OIDC_USERNAME_CLAIM", "preferred_username")
OIDC_GROUPS_CLAIM = env.text("OIDC_GROUPS_CLAIM", "groups")
OIDC_VOUCHES_FOR_NAMES = env.text("OIDC_VOUCHES_FOR_NAMES", "false", among=("true", "false")) == "true"
LDAP_URL = env.text("LDAP_URL")
LDAP_START_TLS = env.text("LDAP_START_TLS", "true", among=("true", "false")) == "true"
LDAP_BASE_DN = env.text("LDAP_BASE_DN")
LDAP_BIND_DN = env.text("LDAP_BIND_DN")
LDAP_BIND_PASSWORD = env.text("LDAP_BIND_PASSWORD")
LDAP_USERNAME_ATTRIBUTE = env.text("LDAP_USERNAME_ATTRIBUTE", "uid")
SIGN_IN_GROUP = env.text("SIGN_IN_GROUP")
# Groups are read at sign-in, so with a provider a login lasts a working day.
SESSION_COOKIE_AGE = 3600 * env.number("LOGIN_HOURS", 12 if OIDC_ISSUER or LDAP_URL else 14 * 24, most=24 * 366)
TOKEN_LAPSE_DAYS = env.number("TOKEN_LAPSE_DAYS", 30, least=7, most=3_650)  # Since the last sign-in by a provider.

AUTHENTICATION_BACKENDS = ["signin.backend.PasswordBackend"]
AXES_FAILURE_LIMIT = env.number("LOGIN_ATTEMPTS", 10)
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Failures count for each pair of name and address, so that nobody can lock out a colleague or a proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "signin.backend.attempted_name"
AXES_LOCKOUT_CALLABLE = "signin.views.locked_out"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_VERBOSE = False

# Notices

THRESHOLDS = env.percentages("THRESHOLDS", "80")
WEBHOOK_HOSTS = env.items("WEBHOOK_HOSTS")
_mail = env.mail_server()
EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail.host, _mail.port, _mail.user, _mail.password
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.scheme == "smtp+tls", _mail.scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.text("EMAIL_FROM", f"gpufolio@{urlsplit(PUBLIC_URL).hostname or 'localhost'}")

# Storage and workers

DATABASES: dict[str, dict[str, Any]] = {
    "default": dict(Env.db_url_config(env.text("DATABASE_URL")))
    if env.text("DATABASE_URL")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "gpufolio.sqlite3"}
}
if DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3":
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",  # Writers queue up front, which is what `common.database.lock` relies on.
        "timeout": 300,  # Longer than rebuilding a large site's usage.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-65536",
    }
else:
    DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TASK_SLOTS = env.number("TASK_SLOTS", 3, most=1000)
TASKS_PER_USER = env.number("TASKS_PER_USER", 5, most=1000)
TASK_FUNCTIONS = {  # By the kind of background task. `background.attempts.perform` calls them.
    "preview": "importing.uploads.work.preview",
    "import": "importing.uploads.work.store",
    "undo": "importing.history.undoing.undo_in_task",
    "replay": "replays.running.compare",
    "what-if": "replays.running.compare",
    "hardware": "replays.buy_or_rent.running.compare",
    "trials": "tuning.remote_trials.run_batch",
}

CELERY_BROKER_URL = env.text("BROKER_URL")
CACHES: dict[str, dict[str, Any]] = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
CACHES["default"]["OPTIONS"] = {"MAX_ENTRIES": 100_000}  # Past it, live counts of requests would be dropped.
if CELERY_BROKER_URL.startswith(("redis://", "rediss://")):  # So that all web processes count requests together.
    _timeouts = {"socket_connect_timeout": 1, "socket_timeout": 1}
    _redis = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "KEY_PREFIX": "gpufolio", "OPTIONS": _timeouts}
    CACHES["shared"] = _redis | {"LOCATION": CELERY_BROKER_URL}
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1  # Tasks are long, so a busy worker should leave them to others.
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# With the emulation, kombu 5.7 ends a worker that holds a task when Redis goes away. All it gives is to send a lost
# task again after an hour, and by then each of ours has been sent again.
CELERY_BROKER_TRANSPORT_OPTIONS = {"ack_emulation": False}

# Django

GPUFOLIO_APPS = [
    "portal",
    "assistant",
    "dashboards.summaries",
    "dashboards",
    "upkeep",
    "signin",
    "tuning",
    "replays",
    "importing",
    "scheduler_bridge.repacks",
    "scheduler_bridge.telemetry",
    "scheduler_bridge",
    "budgets.planning",
    "budgets.statements",
    "budgets",
    "background",
    "people.delivery",
    "people.events",
    "people",
    "common",
]
INSTALLED_APPS = [
    *GPUFOLIO_APPS,
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "common.middleware.OutcomeMiddleware",
    "axes.middleware.AxesMiddleware",
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly and Dash write their own style elements.
        "img-src": ["'self'", "data:", "blob:"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
ROOT_URLCONF = "portal.urls"
TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside the package; a checkout has them at the top.
        "DIRS": [PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["common.templatetags.figures"],
            # Not an installed app, which every command would have to import, and psycopg with it.
            "libraries": {"django_tables2": "django_tables2.templatetags.django_tables2"},
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.navigation.context",
            ],
        },
    }
]
FORM_RENDERER = "common.forms.Renderer"
DJANGO_TABLES2_TEMPLATE = "parts/table.html"
FILE_UPLOAD_HANDLERS = [
    "importing.uploads.receiving.SizeLimit",
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "django.core.files.uploadhandler.TemporaryFileUploadHandler",
]
USE_I18N = False
USE_TZ = True

STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", env.package_folder("plotly") / "package_data")]
WHITENOISE_USE_FINDERS = True  # Serves straight from the packages, so no collectstatic step is needed.
WHITENOISE_MAX_AGE = 3600

AUTH_USER_MODEL = "people.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 7 * 86_400  # How long an invitation lasts.

API_REQUESTS_A_MINUTE = env.number("API_REQUESTS_A_MINUTE", 1200)
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "people.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["common.api.protocol.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "common.api.protocol.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "common.api.errors.handle_exception",
    "DEFAULT_THROTTLE_CLASSES": ["common.api.throttling.Throttle"],
    "COERCE_DECIMAL_TO_STRING": False,
    "UNICODE_JSON": False,  # An error may quote input that UTF-8 cannot encode.
}
SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "gpufolio",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline: as named components, the many fields called `kind` or `state` would collide.
    "POSTPROCESSING_HOOKS": ["common.api.schema.add_errors"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},  # The default sends the schema's URL out.
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "class": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s %(message)s",
            "datefmt": "%Y-%m-%dT%H:%M:%S%z",
        },
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.text("LOG_FORMAT", "plain", among=("plain", "json")),
        }
    },
    "root": {"handlers": ["stderr"], "level": env.text("LOG_LEVEL", "WARNING", among=("DEBUG", "INFO", "WARNING"))},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
