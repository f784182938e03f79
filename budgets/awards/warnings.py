"""Warns before an award ends, since what it has left then is lost."""

from datetime import timedelta

from budgets.access import holders
from budgets.awards.report import reports_of
from budgets.models import Award, Role
from common import clock
from common.templatetags.figures import amount
from people.models import User
from people.notices import notify

WARNING_DAYS = (60, 14)


def warn_of_ending_awards() -> None:
    """Once at each distance from its last day. A project's leads and owners hear of its part, and admins of all."""
    today = clock.today()
    ending = Award.objects.filter(first_day__lte=today, last_day__range=(today, today + timedelta(max(WARNING_DAYS))))
    for report in reports_of(ending):
        award = report.award
        stage = min(days for days in WARNING_DAYS if (award.last_day - today).days <= days)
        key, url = f"award-ends:{award.pk}:{award.last_day}:{stage}", award.get_absolute_url()
        ends = f"The award {award} ends on {award.last_day.day} {award.last_day:%b %Y}."
        lost = f"{report.unit} left, which cannot be spent after that."
        admins = set(User.objects.filter(is_superuser=True))
        if report.left >= 1:
            notify(admins, key=key, kind="threshold", text=f"{ends} It has {amount(report.left)} {lost}", url=url)
        parts = report.by_project()
        for project in {project for project, *_ in parts}:
            if (left := sum(given - spent for other, _, given, spent in parts if other == project)) >= 1:
                team = set(holders(project, Role.OWNER, Role.LEAD, inherited=True)) - admins
                text = f"{ends} {project} has {amount(left)} {lost}"
                notify(team, key=f"{key}:{project.pk}", kind="threshold", text=text, url=url)
