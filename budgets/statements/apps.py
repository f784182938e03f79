from django.apps import AppConfig


class StatementsConfig(AppConfig):
    name = "budgets.statements"

    def ready(self) -> None:
        from budgets.cost_centres import unbilled_sought
        from budgets.statements.months import first_unbilled_day

        unbilled_sought.connect(first_unbilled_day)
