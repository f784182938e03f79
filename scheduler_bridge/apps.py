from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_save


class SchedulerBridgeConfig(AppConfig):
    name = "scheduler_bridge"

    def ready(self) -> None:
        from budgets import commitments
        from budgets.accounts import accounts_reassigned
        from budgets.rollup import usage_changed
        from budgets.tree import pools_sought
        from scheduler_bridge.changed_time import note_usage
        from scheduler_bridge.clusters import pool_names
        from scheduler_bridge.namesakes import link_namesakes
        from scheduler_bridge.reassignment import move_jobs
        from scheduler_bridge.state.protections import cost_of_protections

        accounts_reassigned.connect(move_jobs)
        usage_changed.connect(note_usage)
        pools_sought.connect(pool_names)
        commitments.register_protected(cost_of_protections)
        post_save.connect(link_namesakes, sender=settings.AUTH_USER_MODEL)
