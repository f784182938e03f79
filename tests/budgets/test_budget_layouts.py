from pathlib import Path

import openpyxl
import pytest

from budgets.imports.rows import read_budgets
from tabular import Source
from tests.builders import HOUR, Q4
from tests.tabular.support import refusal

# What the lab's Slurm printed for one tree of accounts.
SLURM = {path.stem: path.read_text() for path in Path(__file__).with_name("slurm_output").iterdir()}
LONG = "path,period,gpu_hours\n"
VISION = LONG + "Vision/ocr,2026Q4,100\nVision/seg,2026Q4,200\n"
BOTH = {"Vision/ocr 2026Q4": 100, "Vision/seg 2026Q4": 200}
ALL = BOTH | {"Speech/asr 2026Q4": 50}


def hours(source):
    return {f"{'/'.join(row.path)} {row.period}": row.gpu_seconds / HOUR for row in read_budgets(source, [Q4])}


# The file, its budgets, and a part of a warning.
READ = {
    "a subtotal": (VISION + "Vision Total,2026Q4,300", BOTH, '"Vision Total" (row 4)'),
    "a subtotal inside": (VISION + "Vision/Subtotal,2026Q4,300", BOTH, "Vision/Subtotal"),
    "a rounded subtotal": (VISION + "Total Vision,2026Q4,301", BOTH, "Total Vision"),
    "a total on top": (LONG + "All projects,2026Q4,300\n" + VISION[len(LONG) :], BOTH, "All projects"),
    "a total with no quarter": (VISION + "Grand Total,,300", BOTH, "Grand Total"),
    "a total with no name": (VISION + ",2026Q4,300", BOTH, "row 4"),
    "totals in a block": (
        VISION + "Speech/asr,2026Q4,50\nVision (total),2026Q4,300\nSumme Speech,2026Q4,50\n合計,2026Q4,350",
        ALL,
        "合計",
    ),
    "a subtotal in a flat list": (
        LONG + "ocr,2026Q4,100\nseg,2026Q4,200\nVision Total,2026Q4,300",
        {"ocr 2026Q4": 100, "seg 2026Q4": 200},
        "Vision Total",
    ),
    "a project called Total Recall": (
        VISION + "Vision/Total Recall,2026Q4,200\nVision Total,2026Q4,500",
        BOTH | {"Vision/Total Recall 2026Q4": 200},
        "Vision Total",
    ),
    "a project called Total, with its account": (
        "path,period,gpu_hours,account\nocr,2026Q4,100,\nTotal,2026Q4,100,total",
        {"ocr 2026Q4": 100, "Total 2026Q4": 100},
        None,
    ),
    "round budgets that add up by chance": (
        VISION + "Vision/video,2026Q4,300\nSpeech/asr,2026Q4,50\nSpeech/tts,2026Q4,50\nops,2026Q4,70",
        ALL | {"Vision/video 2026Q4": 300, "Speech/tts 2026Q4": 50, "ops 2026Q4": 70},
        None,
    ),
    "whole cards for a quarter that add up by chance": (
        LONG + "ocr,2026Q4,17664\nseg,2026Q4,17664\nasr,2026Q4,35328\ntts,2026Q4,2208",
        {"ocr 2026Q4": 17664, "seg 2026Q4": 17664, "asr 2026Q4": 35328, "tts 2026Q4": 2208},
        None,
    ),
    "percentages of a supply, in whole hours, that add up by chance": (
        LONG + "ocr,2026Q4,28262\nseg,2026Q4,21196\nasr,2026Q4,14131\ntts,2026Q4,7065",
        {"ocr 2026Q4": 28262, "seg 2026Q4": 21196, "asr 2026Q4": 14131, "tts 2026Q4": 7065},
        None,
    ),
    "a sum that its account marks as a project": (
        "path,period,gpu_hours,account\nocr,2026Q4,1234,\nseg,2026Q4,500,\nasr,2026Q4,1734,asr",
        {"ocr 2026Q4": 1234, "seg 2026Q4": 500, "asr 2026Q4": 1734},
        None,
    ),
    "nameless subtotals, under a project that lacks a quarter": (
        "Portfolio,Project,Period,GPU hours\nVision,ocr,2026Q4,1\n,,2027Q1,2\n,seg,2026Q4,4\n,,2026Q4,5\n,,2027Q1,2",
        {"Vision/ocr 2026Q4": 1, "Vision/ocr 2027Q1": 2, "Vision/seg 2026Q4": 4},
        "row 6",
    ),
    "quarters as columns": (
        "Project,Owner,Q4 2026,2027-Q1 (GPU hours),2026Q3 used,Total\nocr,Al,1,2,9,3\nasr,Bo,,4,9,4\nTotal,,1,6,18,7",
        {"ocr 2026Q4": 1, "ocr 2027Q1": 2, "asr 2027Q1": 4},
        '"2026Q3 used"',
    ),
    "quarters as columns, and a year": ("Project,Year,Q1,Q2\nocr,2027,1,2", {"ocr 2027Q1": 1, "ocr 2027Q2": 2}, None),
    "portfolios": (
        "Portfolio,Project,Quarter,GPU hours\nVision,ocr,2026Q4,100\nVision,Vision/seg,2026Q4,200\n,misc,2026Q4,1",
        BOTH | {"misc 2026Q4": 1},
        None,
    ),
    "a pivot table": (
        "Portfolio,Project,2026Q4\nVision,ocr,100\n,seg,200\nVision Total,,300\n"
        "Speech,asr,50\n,Total,50\nGrand Total,,350",
        ALL,
        "Grand Total",
    ),
    "an outline": ("Portfolio,Project,2026Q4\nVision,,300\n,ocr,100\n,seg,200\nSpeech,,\n,asr,50", ALL, "row 2"),
    "two levels left blank": (
        "Portfolio,Sub-portfolio,Project,Period,GPU hours\nLab,Vision,ocr,2026Q4,1\n,,,2027Q1,2\nOps,,ci,2026Q4,3",
        {"Lab/Vision/ocr 2026Q4": 1, "Lab/Vision/ocr 2027Q1": 2, "Ops/ci 2026Q4": 3},
        None,
    ),
    "a portfolio beside a whole path": (
        "portfolio,path,period,gpu_hours\nV,ocr,2026Q4,1",
        {"ocr 2026Q4": 1},
        "portfolio",
    ),
    "a row of units": ("path,period,gpu_hours\n,(quarter),(hours)\nocr,2026Q4,5", {"ocr 2026Q4": 5}, None),
    "a row of other units": (
        "Project,Quarter,Budget\nname,YYYYQn,GPU-days\nocr,2026Q4,5",
        {"ocr 2026Q4": 120},
        "24 GPU",
    ),
    "thousands": ("path,period,gpu_hours\n,,'000\nocr,2026Q4,1.5", {"ocr 2026Q4": 1_500}, "1,000 GPU-hours"),
    "units over quarters": (
        "Project,2026Q4,2027Q1,2027Q2\n,k GPU-h,,GPU minutes\nocr,1,2,120",
        {"ocr 2026Q4": 1_000, "ocr 2027Q1": 2_000, "ocr 2027Q2": 2},
        "1,000 GPU-hours",
    ),
    "a unit in the title": ("path,period,GPU-hours (thousands)\nocr,2026Q4,2", {"ocr 2026Q4": 2_000}, "1,000"),
    "no quarter": ("project,gpu_hours\nocr,2", {"ocr 2026Q4": 2}, None),
    "Slurm's limit": ("Account|User|GrpTRESMins\nocr||gres/gpu=60000", {"ocr 2026Q4": 1_000}, None),
    "Slurm's limits by model": (
        "Account|ParentName|GrpTRESMins\na|root|gres/gpu:a100=60,gres/gpu:t4=120,gres/gpumem=9\n"
        "b|root|gres/gpu:a100=60,gres/gpu=120",
        {"a 2026Q4": 3, "b 2026Q4": 2},
        "by GPU model",
    ),
    "Slurm's limits in two clusters": (
        "Cluster|Account|GrpTRESMins\neast|a|gres/gpu=60\nwest|a|gres/gpu=120",
        {"a 2026Q4": 3},
        "several clusters",
    ),
}


@pytest.mark.parametrize(("text", "budgets", "warning"), READ.values(), ids=list(READ))
def test_a_layout_is_read(saved, text, budgets, warning):
    source = saved(text + "\n")
    assert hours(source) == budgets
    assert warning in " ".join(source.warnings) if warning else not source.warnings


REFUSED = {
    "a total that is no sum": (VISION + "Vision Total,2026Q4,250", "is no sum of other rows"),
    "a sum that may be a project": (VISION + "Total Recall,2026Q4,300", "is the sum of other rows"),
    "a sum named as its portfolio": (VISION.replace("Vision", "Lab/Vision") + "Vision,2026Q4,300", "is the sum"),
    "a sum that holds its portfolio's name": (VISION + "Vision/Vision group,2026Q4,300", "row 4, column path"),
    "a sum on top": (LONG + "Vision dept,2026Q4,300\n" + VISION[len(LONG) :], '"Vision dept" is the sum'),
    "a sum that alone has no account": (
        "path,period,gpu_hours,account\nocr,2026Q4,100,o\nseg,2026Q4,200,s\nImaging,2026Q4,300,",
        '"Imaging" is the sum',
    ),
    "a sum under every block": (
        "Project,2026Q4,2027Q1\nocr,1,1\nseg,2,3\nImaging,3,4\nasr,5,5\ntts,5,1\nAudio,10,6",
        '"Audio" is the sum',
    ),
    "a sum of all portfolios": (VISION + "Speech/asr,2026Q4,50\nInstitute,2026Q4,350", '"Institute" is the sum'),
    "a sum too exact for chance": (LONG + "ocr,2026Q4,1234\nseg,2026Q4,500\nImaging,2026Q4,1734", '"Imaging" is the'),
    "no name": (VISION + ",2026Q4,7", "Name its project"),
    "a portfolio with no project": ("Portfolio,Project,2026Q4\nVision,ocr,1\nSpeech,,5", "Name its project"),
    "money": ("path,period,gpu_hours\n,,EUR\nocr,2026Q4,5", '"EUR" is not a unit of GPU time'),
    "other hours": ("Project,2026Q4\n,node-hours\nocr,5", "is not a unit of GPU time"),
    "no unit": ("Project,Quarter,Budget\nocr,2026Q4,5", "names no unit"),
    "no year": ("Project,Q1,Q2\nocr,1,2", "names no year"),
    "a word for a first amount": ("Project,2026Q4\nocr,tbd\nasr,5", '"tbd" is not'),
    "an unknown amount": ("Project,2026Q4,2027Q1\nocr,1,NaN", '"NaN" is not a number'),
    "a quarter twice": ("Project,2026Q4,Q4 2026\nocr,1,2", "has another budget for 2026Q4"),
    "a limit cut off": (SLURM["assoc"], '"gres/gpu=300+" was cut off'),
    "a name cut off": (SLURM["sshare_long"], '"segmentation-mod+" was cut off'),
    "no limits": (SLURM["sshare"], "there is no column GrpTRESMins"),
    "no tree, and a parent with a limit": (SLURM["assoc_parsable"], '"vision" has no users, so it may be the parent'),
    "a tree that right alignment hides": (SLURM["assoc_tree"], "does not show the tree"),
    "a loop": ("Account|ParentName|GrpTRESMins\na|b|gres/gpu=1\nb|a|", "their own ancestors"),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=list(REFUSED))
def test_a_doubtful_layout_is_refused_with_its_cause(saved, text, cause):
    assert cause in str(refusal(hours, saved(text + "\n")))


@pytest.mark.parametrize("name", ["assoc_fixed", "assoc_parent", "assoc_parsable_tree", "sshare_parsable"])
def test_slurms_tree_of_accounts(saved, name):
    source = saved(SLURM[name])
    assert {"/".join(row.path): (row.gpu_seconds / 60, row.accounts) for row in read_budgets(source, [Q4])} == {
        "chem": (6_000, ("chem", "chem-a")),
        "lab/asr": (30_000, ("asr",)),
        "lab/big": (1_048_576, ("big",)),
        "lab/vision/ocr": (60_000, ("ocr",)),
        "lab/vision/segmentation-models": (120_000, ("segmentation-models",)),
    }
    for left_out in ('the limit of "vision"', "a user's own", "2 accounts"):
        assert left_out in " ".join(source.warnings)


def test_merged_cells_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Portfolio", "Project", "2026Q4"], ["Vision", "ocr", 100], [None, "seg", 200], ["Speech", "asr", 50]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "plan.xlsx")
    assert hours(Source(tmp_path / "plan.xlsx", "plan.xlsx")) == ALL
