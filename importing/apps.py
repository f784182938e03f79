from django.apps import AppConfig


class ImportingConfig(AppConfig):
    name = "importing"

    def ready(self) -> None:
        from budgets.imports.summary import import_began
        from importing.history.recording import record_site_import

        import_began.connect(record_site_import)
