"""Changes that race. test_postgresql.py runs these on a real server too."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection

from budgets import ledger
from budgets.models import Entry
from common.errors import Refused
from people.models import User
from people.users import active_admins, set_rights
from tests.builders import HOUR, Q4, card_hours, job_row, load_jobs

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(*changes):
    """The result or refusal of each. A change lingers before its first write, which gives the other time to read."""
    start, have_read = threading.Barrier(len(changes)), threading.Barrier(len(changes))

    def linger(execute, sql, *arguments):
        if sql.startswith(("INSERT", "UPDATE")):
            with suppress(threading.BrokenBarrierError):  # As it must be, where a lock keeps the other out.
                have_read.wait(0.4)
        return execute(sql, *arguments)

    def run(change):
        try:
            with connection.execute_wrapper(linger):
                connection.ensure_connection()
                start.wait()
                return change()
        except Refused as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(changes)) as pool:
        return list(pool.map(run, changes))


def transfer(lab, target, hours, key=None):
    return lambda: ledger.transfer(
        actor=lab.owner, source=lab.alder, target=target, quarter=Q4, gpu_seconds=hours * HOUR, reason="Race", key=key
    )


def test_the_database_is_the_one_asked_for():
    assert (connection.vendor == "postgresql") == bool(os.environ.get("GPUFOLIO_TEST_DATABASE_URL"))


def test_two_transfers_cannot_overdraw(lab):
    results = at_once(transfer(lab, lab.birch, 600), transfer(lab, lab.root, 600))
    assert {type(result) for result in results} == {Entry, ledger.InsufficientBudget}
    assert ledger.spare_gpu_seconds(lab.alder, Q4) == 400 * HOUR


def test_a_retry_that_overtakes_its_request_is_made_once(lab):
    first, second = at_once(*[transfer(lab, lab.birch, 100, key="k")] * 2)
    assert first == second
    assert ledger.spare_gpu_seconds(lab.alder, Q4) == 900 * HOUR


def test_one_file_imported_twice_at_once_is_charged_once(lab):
    at_once(*[lambda: load_jobs(job_row(1, "alder", 2, "2026-10-01T00:00Z", "2026-10-01T03:00Z"))] * 2)
    assert card_hours() == {"alder": 6}


def test_two_admins_cannot_each_remove_the_other(lab):
    second = User.objects.create_superuser("second")
    at_once(
        lambda: set_rights(actor=lab.admin, user=second, admin=False),
        lambda: set_rights(actor=second, user=lab.admin, admin=False),
    )
    assert active_admins().count() == 1
