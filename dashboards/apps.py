from django.apps import AppConfig


class DashboardsConfig(AppConfig):
    name = "dashboards"

    def ready(self) -> None:
        from dashboards.advice.alerts import digest_lines
        from people.delivery import digest

        digest.register("Your budgets", digest_lines)
