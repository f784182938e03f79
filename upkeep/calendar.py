"""A command run from a shell that lacks the site's environment would book usage to other days and quarters."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from budgets.models import DailyUsage, Entry
from upkeep.models import Calendar


def check_calendar(*, adopt: bool = False) -> None:
    """Refuse a calendar other than the one that the books were kept by. While they are empty, any will do."""
    given = {
        "GPUFOLIO_TIME_ZONE": settings.TIME_ZONE,
        "GPUFOLIO_FISCAL_YEAR_START_MONTH": settings.FISCAL_YEAR_START_MONTH,
        "GPUFOLIO_FISCAL_YEAR_NAMED_BY": settings.FISCAL_YEAR_NAMED_BY,
    }
    kept = Calendar.objects.get_or_create(pk=1, defaults={"variables": given})[0].variables
    if kept == given:
        return
    if not adopt and (Entry.objects.exists() or DailyUsage.objects.exists()):
        wanted = " ".join(f"{name}={value}" for name, value in kept.items() if given.get(name) != value)
        raise ImproperlyConfigured(
            f"This site's books are kept with {wanted}, and this command's environment differs. Set that; or, if the "
            "change is meant, run `gpufolio rebuild_usage` under the new settings."
        )
    Calendar.objects.update(variables=given)
