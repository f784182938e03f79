from django.apps import AppConfig
from django.utils.module_loading import import_string


class DashboardsConfig(AppConfig):
    name = "dashboards"

    def ready(self) -> None:
        from budgets.planning import reports
        from people.delivery import digest
        from replays import delivery_source
        from replays.buy_or_rent import free_gains

        # These load NumPy, which no command should have to wait for.
        digest.register("The brief", lambda: import_string("dashboards.reports.brief.digest_lines")())
        digest.register("Your budgets", lambda *given: import_string("dashboards.advice.alerts.digest_lines")(*given))
        owed = "dashboards.summaries.owed.owed_and_delivered"
        reports.register(lambda quarter: import_string(owed)(quarter.start_s, quarter.end_s))
        reports.register(lambda quarter: import_string("dashboards.summaries.idle.held_but_idle")(quarter))
        delivery_source.register(lambda *given: import_string(owed)(*given))
        free_gains.register(lambda *given: import_string("dashboards.reports.free_gains.free_gains")(*given))
