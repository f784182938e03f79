from django.apps import AppConfig


class EventsConfig(AppConfig):
    name = "people.events"

    def ready(self) -> None:
        from people.audit import audited
        from people.events.publishing import publish_audit

        audited.connect(publish_audit)
