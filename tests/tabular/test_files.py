"""The forms that a table is saved in. Budgets stand in for any table."""

import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budgets.imports.rows import read_budgets
from tabular import BadFile, Source, limits, text
from tabular.layout import Layout
from tabular.table import open_table
from tests.tabular.support import refusal, seeded

HEADER = "path,period,gpu_hours\n"
CLEAN = HEADER + "Lab/crème,2026Q4,1234.5\nLab/asr,2026Q4,40000\n"
BUDGETS = [(("Lab", "crème"), "2026Q4", 4_444_200), (("Lab", "asr"), "2026Q4", 144_000_000)]
TITLES = ["path", "period", "gpu_hours"]

SAVED_AS = {
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("è", "e\u0300"),
    "a terminal's colours": CLEAN.replace("Lab/asr", "\x1b[1;32mLab/asr\x1b[0m"),
    "gzip": gzip.compress(CLEAN.encode()),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "German": "path;period;gpu_hours\nLab/crème;2026Q4;1.234,5\nLab/asr;2026Q4;40.000\n",
    "French": "path;period;gpu_hours\nLab/crème;2026Q4;1\u202f234,5\nLab/asr;2026Q4;40\xa0000\n",
    "thousands commas": HEADER + 'Lab/crème,2026Q4,"1,234.50"\nLab/asr,2026Q4,"40,000"\n',
    "a sep= line": "sep=~\n" + CLEAN.replace(",", "~"),
    "title rows": "Budgets; final, really\n\n" + CLEAN,
    "blank rows and comments": CLEAN.replace("Lab/asr", "\n  \n# speech\n,,\nLab/asr") + ",,\n",
    "a total row": CLEAN + "Total,,41234.5\n",
    "two files joined": CLEAN.replace("Lab/asr", "\ufeff" + HEADER + "Lab/asr"),
    "header case and spacing": CLEAN.replace(HEADER, " Path ,PERIOD,GPU hours\n"),
    "padded quotes": CLEAN.replace("Lab/asr,2026Q4", '"Lab/asr" , "2026Q4" '),
    "a delimiter after each row": CLEAN.replace("5\n", "5,\n").replace("0\n", "0,\n"),
    "other columns and order": 'note,gpu_hours,period,path\n"a\nb",1234.5,2026Q4,Lab/crème\n,4e4,2026Q4,Lab/asr\n',
}


def read(source):
    return [(budget.path, budget.period, budget.gpu_seconds) for budget in read_budgets(source)]


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=list(SAVED_AS))
def test_a_saved_file_reads_like_a_clean_one(saved, content):
    assert read(saved(content)) == BUDGETS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_blocks_may_end_anywhere(saved, monkeypatch, encoding):
    for size in range(4, 12):
        monkeypatch.setattr(text, "_BLOCK_CHARS", size)
        budgets = read_budgets(saved(CLEAN.replace("\n", "\r\n").encode(encoding)))
        assert [(budget.row, budget.path) for budget in budgets] == [(2, ("Lab", "crème")), (3, ("Lab", "asr"))]


@pytest.mark.parametrize(
    ("encoding", "named"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16"), ("utf-8", None), ("utf-8-sig", None)]
)
def test_any_encoding_but_utf_8_is_named(saved, encoding, named):
    source = saved(CLEAN.encode(encoding))
    read(source)
    assert source.warnings == (
        [f"file.csv: was read as {named}. If names look wrong, set --encoding."] if named else []
    )


def test_an_accent_far_down_decides_the_encoding(saved):
    filler = "".join(f"Lab/{'p' * 150}{n},2026Q4,1\n" for n in range(2_000))
    for encoding in ("utf-8", "cp1252"):
        assert read(saved(CLEAN.replace(HEADER, HEADER + filler).encode(encoding)))[-2:] == BUDGETS


IN_CODE_PAGES = {
    "cp1252": ["Modèles de langue", "Génétique", "Hélène"],
    "cp1253": ["Όραση", "Ομιλία", "Εργαστήριο"],
    "cp1254": ["Görüntü İşleme", "Konuşma tanıma", "Doğan"],
    "cp949": ["음성인식", "영상", "연구실"],
}


@pytest.mark.parametrize(("encoding", "names"), IN_CODE_PAGES.items(), ids=list(IN_CODE_PAGES))
def test_a_file_in_a_code_page_of_windows_keeps_its_names(saved, encoding, names):
    source = saved((HEADER + "".join(f"{name},2026Q4,1\n" for name in names)).encode(encoding))
    assert [path for (path,), *_ in read(source)] == names


@pytest.mark.parametrize("name", ["Muñoz", "Hélène", "Università", "Bjørn", "Åsa", "João", "Lingüística"])
@pytest.mark.parametrize("others", [1, 30])
def test_one_western_name_among_plain_ones_is_not_taken_for_another_language(saved, name, others):
    rows = "".join(f"Lab/Vision/project{n},2026Q4,{n}00\n" for n in range(others))
    assert read(saved(f"{HEADER}{rows}Lab/{name},2026Q4,500\n".encode("cp1252")))[-1][0] == ("Lab", name)


@pytest.mark.parametrize(("name", "encoding"), [("Łódź", "cp1250"), ("όραση", "cp1253"), ("カメラ", "euc_jp")])
def test_a_stated_encoding_overrides_the_guess(saved, name, encoding):
    source = saved(f"{HEADER}{name},2026Q4,1\n".encode(encoding), encoding=encoding)
    assert read(source)[0][0] == (name,)
    assert encoding in source.warnings[0]
    assert "not valid utf-8" in str(refusal(read, saved(source.path.read_bytes(), encoding="utf-8")))


def test_columns_that_are_not_used_are_named(saved):
    source = saved(",path,period,gpu_hours,Remark,acount,\n0,a,2026Q4,1,x,y,\n")
    read(source)
    assert source.warnings == [
        'file.csv: the column "acount" was ignored. If it means account, rename it.',
        'file.csv: the columns number 1 (no title), "Remark" are not used.',
    ]


def test_a_table_that_slurm_aligned(saved):
    def cells(source):
        layout = Layout(columns={"Account": (), "Share": ()}, required=(("Account",),), advice="", aligned=True)
        with open_table(source, layout) as table:
            return list(table)

    aligned = "Account    User  Share \n-------- ------ ------ \nroot                 1 \n alder   someb+     20 \n"
    assert cells(saved(aligned)) == [(3, ("root", "     1")), (4, (" alder", "    20"))]
    assert cells(saved("Account|Share\n alder|20\n")) == [(2, (" alder", "20"))]
    assert 'row 4: " aldera+" in Account is cut' in str(refusal(cells, saved(aligned.replace("alder  ", "aldera+"))))


def test_columns_are_named_for_a_file_with_or_without_a_header(saved):
    assert read(saved(CLEAN.removeprefix(HEADER), columns=TITLES)) == BUDGETS
    assert read(saved(CLEAN, columns=TITLES)) == BUDGETS


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


REFUSED = {
    "empty": ("", "is empty"),
    "only a header": (HEADER, "no budgets"),
    "no header": (CLEAN.removeprefix(HEADER), "--columns"),
    "a misspelt column": (CLEAN.replace("period", "peroid"), 'If "peroid" is that column'),
    "a column twice": ("path,period,gpu_hours,Period\n", "two columns"),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
    "a NUL": (CLEAN + "Lab/x\0,2026Q4,1\n", "row 4: holds a NUL"),
    "old Excel": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save it as .xlsx"),
    "a zip of CSV": (zipped("budgets.csv", CLEAN), "Unpack it"),
    "a broken workbook": (zipped("xl/workbook.xml", "<"), "damaged workbook"),
    "a cut-off gzip": (gzip.compress(CLEAN.encode())[:-12], "cut-off"),
    "an endless line": (HEADER + "x" * (limits.LINE_CHARS + 1), "row 2: is longer than"),
    "an unclosed quote": (HEADER + '"Lab/a,2026Q4,1\nLab/b,2026Q4,1\n', "row 2: has a quote"),
    "a stray quote": ('path,period,gpu_hours,note\na,2026Q4,1,"x\nb,2026Q4,1,"y"\n', "row 2: has a quote"),
    "an unquoted comma": (CLEAN + "Lab/x,2026Q4,40,000\n", "has 4 cells, not 3"),
    "a cut-off row": (CLEAN + "Lab/x,2026", "has 2 cells, not 3"),
}


@pytest.mark.parametrize(("content", "words"), REFUSED.values(), ids=list(REFUSED))
def test_a_refusal_names_its_cause(saved, content, words):
    message = str(refusal(read, saved(content)))
    assert words in message
    assert message.splitlines()[-1].startswith("Nothing was imported.")


@pytest.mark.parametrize("option", ["encoding", "decimal", "date_order", "delimiter"])
def test_a_bad_option_is_named(saved, option):
    assert "--" + option.replace("_", "-") in str(refusal(read, saved(CLEAN, **{option: "nonsensical" * 3})))


def test_a_missing_file_and_a_folder(tmp_path):
    assert "no such file" in str(refusal(read, Source(tmp_path / "absent", "absent")))
    assert "is a folder" in str(refusal(read, Source(tmp_path, "folder")))


def test_archives_may_not_unpack_without_end(saved, monkeypatch):
    monkeypatch.setattr(limits, "GZIP_FREE_BYTES", 1_000)
    monkeypatch.setattr(limits, "WORKBOOK_UNPACKED_BYTES", 1_000_000)
    assert "times its size" in str(refusal(read, saved(gzip.compress(CLEAN.encode() + b"\n" * 2_000_000))))
    assert "unpacks to over 1 MB" in str(refusal(read, saved(zipped("xl/sharedStrings.xml", " " * 2_000_000))))


def test_many_faults_are_counted_and_reading_stops(saved):
    error = refusal(read, saved(HEADER + "a,never,1\n" * 5_000))
    assert len(error.faults) == limits.FAULTS_KEPT
    assert str(error).splitlines()[limits.FAULTS_SHOWN] == "... and at least 950 more."


def test_progress_rises_to_the_size_of_the_file(saved):
    calls = []
    content = HEADER + "".join(f"Lab/{'p' * 150}{n},2026Q4,1\n" for n in range(4_000))
    read(saved(content, on_progress=lambda done, total: calls.append((done, total))))
    assert calls == sorted(calls)
    assert calls[0][0] < len(content)
    assert calls[-1] == (len(content), len(content))


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(workbook):
    rows = [["Budgets"], [], TITLES, ["Lab/crème", "2026Q4", 1234.5], [], ["Lab/asr", "2026Q4", 40_000, "a note"]]
    source = workbook({"Notes": [["Read me"]], "Plan": rows})
    assert read(source) == BUDGETS
    assert [budget.row for budget in read_budgets(source)] == [4, 6]


def test_two_sheets_that_fit_need_a_choice(workbook):
    sheets = {"Draft": [TITLES, ["a", "2026Q4", 1]], "Final": [TITLES, ["a", "2026Q4", 2]]}
    assert "--sheet" in str(refusal(read, workbook(sheets)))
    assert '"Draft", "Final"' in str(refusal(read, workbook(sheets, sheet="Other")))
    assert read(workbook(sheets, sheet="final"))[0][2] == 7_200


def test_a_numeric_cell_is_never_ambiguous(workbook):
    assert read(workbook({"Plan": [TITLES, ["a", "2026Q4", 1.125]]}, decimal=","))[0][2] == 4_050


@seeded
@given(st.binary(max_size=40) | st.text(',;"\n\t .-/0123Qe', max_size=40).map(str.encode), st.integers(0, len(CLEAN)))
def test_damage_gives_budgets_or_a_refusal(saved, damage, place):
    try:
        budgets = read_budgets(saved(CLEAN.encode()[:place] + damage + CLEAN.encode()[place:]))
    except BadFile as error:
        assert error.faults
        assert str(error).encode()
    else:
        assert all(budget.gpu_seconds >= 0 and all(budget.path) for budget in budgets)
