import pytest

from budgets.imports.rates import import_rates
from budgets.models import GpuModel
from importing.history.restoring import restore
from importing.models import Import
from tabular import BadFile
from tests.builders import signed_in, source


def load(*rows):
    return import_rates(actor=None, source=source("model,from,weight,speed", *rows))


def speeds():
    return dict(GpuModel.objects.values_list("name", "speed_milli"))


def test_a_file_sets_speeds_and_undoing_it_puts_them_back(lab):
    load("H100,2026Q3,2,2.2", "H100,2026Q4,3,", "A100,2026Q4,1,")
    assert speeds() == {"H100": 2200, "A100": None}
    summary = load("H100,2026Q4,3,2.5", "A100,2026Q4,1,1")
    assert (summary.changed, speeds()) == (2, {"H100": 2500, "A100": 1000})
    restore(Import.objects.get(pk=summary.import_id), None)
    assert speeds() == {"H100": 2200, "A100": None}


@pytest.mark.parametrize(
    ("second", "words"), [("h100,2026Q4,2,3", "another speed in row 2"), ("T4,2026Q4,1,0", "0.001")]
)
def test_a_bad_speed_imports_nothing(lab, second, words):
    with pytest.raises(BadFile, match=words):
        load("H100,2026Q3,2,2.2", second)
    assert speeds() == {}


def test_the_api_keeps_a_speed_that_it_is_not_given_and_the_page_can_clear_it(lab):
    client = signed_in(lab.admin)
    for more in ({"speed": 2.2}, {}):
        answer = client.post("/api/v1/rates/", {"model": "H100", "weight": 2, **more}, content_type="application/json")
        assert answer.json()["speed"] == 2.2
    assert "2.2" in client.get("/rates/").text
    client.post("/rates/set/?model=H100", {"weight": 2, "speed": ""})
    assert speeds() == {"H100": None}
