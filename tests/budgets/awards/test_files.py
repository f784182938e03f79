from datetime import date

import pytest

from budgets.closing import close_period
from budgets.cost_centres import CostCentres, set_cost_centre
from budgets.imports.exporting import as_csv, export_budgets
from budgets.imports.importer import import_budgets
from budgets.models import Award, Entry, GpuModel
from importing.history.undoing import undo_import
from importing.models import Import
from tabular import BadFile
from tests.budgets.awards.support import Q1, Q3, books, set_rates, use
from tests.builders import HOUR, load_budgets, node, source

HEADER = "path,period,amount,unit,model,award,funder,first_day,last_day,split,cost_centre"
THREE_CASES = (
    "Lab/proteins,,5490,,,G-1,A foundation,2026-07-01,2027-12-31,,CC-1",
    "Lab/climate,2026Q4,600,,,A,One council,,,60,",
    "Lab/climate,2026Q4,1000,USD,,B,Another,,,40%,",
    "Lab/ocr,2026Q4,30000,card-hours,H100,,,,,,",
    "Lab/ocr,2026Q4,20000,A100-hours,a100,,,,,,",
)


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


def test_a_long_grant_two_funders_and_hours_of_two_models(lab):
    load_budgets(*THREE_CASES, header=HEADER)
    use("climate", "2026-10-01", 100)
    assert books(node("Lab/proteins"))["G-1"] == (1840, 0)
    assert books(node("Lab/climate")) == {"A": (600, 60), "B": (500, 40), "ordinary": (0, 0)}
    assert books(node("Lab/ocr")) == {"H100 only": (75000, 0), "A100 only": (20000, 0), "ordinary": (0, 0)}
    assert list(Award.objects.values_list("reference", "funder", "last_day", "gpu_seconds", "money_milli")) == [
        ("A", "One council", date(2026, 12, 31), 600 * HOUR, None),
        ("B", "Another", date(2026, 12, 31), 500 * HOUR, 1_000_000),
        ("G-1", "A foundation", date(2027, 12, 31), 5490 * HOUR, None),
    ]
    assert CostCentres().on(date(2026, 10, 1), node("Lab/proteins").pk) == "CC-1"


def test_the_file_and_its_export_import_again_with_no_change(lab):
    load_budgets(*THREE_CASES, header=HEADER)
    entries = Entry.objects.count()
    exported = "".join(as_csv(export_budgets(actor=None)))
    for again in (
        load_budgets(*THREE_CASES, header=HEADER),
        import_budgets(actor=None, source=source(exported), replace=True),
    ):
        assert (again.new, again.changed, again.warnings) == (0, 0, [])
    assert Entry.objects.count() == entries


def test_a_lab_without_them_exports_no_new_column(lab):
    assert next(as_csv(export_budgets(actor=None))).strip() == "path,period,gpu_hours,account"


def test_an_award_that_is_only_named_follows_its_rows_over_models_and_projects(lab):
    header = "path,period,gpu_hours,model,award"
    load_budgets("Lab/ocr,2026Q3,30,H100,G-1", "Lab/ocr,2026Q3,20,A100,g-1", "Lab/asr,2026Q3,5,,G-1", header=header)
    load_budgets("Lab/ocr,2026Q4,1,H100,G-1", header=header)
    award = Award.objects.get()
    assert (award.first_day, award.last_day, award.gpu_seconds) == (Q3.first_day, date(2026, 12, 31), 56 * HOUR)
    assert books(node("Lab/ocr")) == {"G-1, H100 only": (31, 0), "G-1, A100 only": (20, 0), "ordinary": (0, 0)}


def test_a_later_row_does_not_stretch_the_days_that_a_file_stated(lab):
    load_budgets("Lab/ocr,2026Q4,30,G-1,2026-11-30", header="path,period,gpu_hours,award,last_day")
    with pytest.raises(BadFile, match="to 2026-11-30, so it cannot fund 2027Q1"):
        load_budgets("Lab/ocr,2027Q1,30,G-1", header="path,period,gpu_hours,award")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("path,amount,currency,award,award_first_day,award_last_day", "a,900,USD,G,2026-07-01,2027-12-31"),
        ("path,money,award,starts,ends", "a,900,G,2026-07-01,2027-12-31"),
        ("path,amount,unit,award,start,end", "a,900,money,G,2026-07,2027-12"),
    ],
)
def test_a_long_grant_in_money_is_read_under_its_usual_titles(lab, header, row):
    load_budgets(row, header=header)
    terms = Award.objects.values_list("first_day", "last_day", "money_milli").get()
    assert terms == (date(2026, 7, 1), date(2027, 12, 31), 900_000)


def test_a_currency_beside_a_column_of_hours_does_not_make_them_money(lab):
    load_budgets("a,2026Q4,900,G,USD", header="path,period,gpu_hours,award,currency")
    assert Award.objects.values_list("gpu_seconds", "money_milli").get() == (900 * HOUR, None)


def centres_on(*days):
    return [CostCentres().on(date.fromisoformat(day), node("Lab/ocr").pk) for day in days]


def load_centre(period, name):
    load_budgets(f"Lab/ocr,{period},5,{name}", header="path,period,gpu_hours,cost_centre")


def test_next_quarters_file_leaves_this_quarters_cost_centre(lab):
    load_centre("2026Q4", "Old")
    load_centre("2027Q1", "New")
    assert centres_on("2026-12-31", "2027-01-01") == ["Old", "New"]


def test_neither_an_old_file_nor_an_export_takes_back_a_new_cost_centre(lab):
    load_centre("2026Q3", "Old")
    set_cost_centre(actor=None, node=node("Lab/ocr"), name="New")
    load_centre("2026Q3", "Old")
    assert centres_on("2026-11-10") == ["New"]
    load_centre("2026Q4", "New")
    load_centre("2027Q1", "Next")
    again = import_budgets(actor=None, source=source("".join(as_csv(export_budgets(actor=None)))))
    assert (again.changed, centres_on("2026-11-09", "2026-11-10", "2027-01-01")) == (0, ["Old", "New", "Next"])


def test_a_whole_award_leaves_closed_quarters_and_spreads_the_rest(lab):
    header, row = "path,gpu_hours,award,start,end", "Lab/ocr,{},G-1,2026-07-01,2027-03-31"
    load_budgets(row.format(2740), header=header)
    close_period(actor=None, quarter=Q3)
    load_budgets(row.format(920 + 3640), header=header)
    assert [books(node("Lab/ocr"), quarter)["G-1"][0] for quarter in (Q3, Q1)] == [920, 1800]


def test_replace_takes_only_what_the_file_speaks_of_and_an_undo_puts_it_back(lab):
    load_budgets(*THREE_CASES, header=HEADER)
    summary = load_budgets("Lab/ocr,2026Q4,10,H100", header="path,period,gpu_hours,model", replace=True)
    assert books(node("Lab/ocr")) == {"H100 only": (10, 0), "ordinary": (0, 0)}
    assert "A" in books(node("Lab/climate"))
    undo_import(actor=None, entry=Import.objects.get(pk=summary.import_id))
    assert books(node("Lab/ocr")) == {"H100 only": (75000, 0), "A100 only": (20000, 0), "ordinary": (0, 0)}


def test_budgets_for_models_may_come_before_any_node_or_rate(lab):
    GpuModel.objects.all().delete()
    summary = load_budgets("Lab/ocr,2026Q4,10,B200", header="path,period,gpu_hours,model")
    assert summary.warnings == ["No GPU model is known yet, so these names were not checked: b200."]
    use("ocr", "2026-10-01", 4, "B200")
    assert books(node("Lab/ocr"))["B200 only"] == (10, 4)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (["a,2026Q4,5,,H1000,,,,"], 'row 2, column model: "h1000" is not a GPU model'),
        (["a,2026Q4,5,card-hours,,,,,"], "Card-hours need a model"),
        (["a,2026Q4,5,USD,,,,,"], "Only an award can be in money"),
        (["a,2026Q4,5,EUR,,G,,,"], '"EUR" is not a unit'),
        (["a,2026Q3-2027Q4,5,,,G,,,"], "leave this empty, and give its first_day and last_day"),
        (["a,,5,,,G,,,"], "row 2, column period: is empty"),
        (["a,2026Q4,5,,,,2026-01-01,,"], "this row names none"),
        (["a,2026Q4,5,,,G,2026-01-01,2026-03-01,"], "so it cannot fund 2026Q4"),
        (["a,,5,,,G,2026-03-01,2026-01-01,"], "comes before the first day"),
        (["a,,5,,,G,2010-01-01,2090-01-01,"], "at most 20 years"),
        (["a,2026Q4,5,,,G,,,8", "b,2026Q4,5,,,G,,,"], "its projects would have 10"),
        (["a,2026Q4,5,,,G,,,8", "b,2026Q4,1,,,G,,,9"], "differs from row 2"),
        (["a,2026Q4,5,,H100,,,,", "a,2026Q4,5,,h100,,,,"], "has another budget for 2026Q4 in row 2"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(lab, rows, fault):
    entries = Entry.objects.count()
    with pytest.raises(BadFile) as refusal:
        load_budgets(*rows, header="path,period,gpu_hours,unit,model,award,first_day,last_day,award_gpu_hours")
    assert fault in str(refusal.value)
    assert (Entry.objects.count(), Award.objects.count()) == (entries, 0)
