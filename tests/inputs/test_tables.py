import openpyxl
import pandas as pd
import pytest

from nisure import InputError
from nisure.inputs.tables import read_table

CLEAN = "image\tsubject\tcondition\tage\na b.nii\t001\tNA\t20.5\nc.nii\t002\tcafé\t31\nd.nii\t003\tNA\t40.25\n"
SAVED_AS = {
    "tabs": CLEAN.encode(),
    "commas": CLEAN.replace("\t", ",").encode(),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace("0.", "0,").encode(),
    "quoted decimal commas": CLEAN.replace("\t", ",").replace("20.5", '"20,5"').encode(),
    "aligned with spaces": CLEAN.replace("a b.nii", '"a b.nii"').replace("\t", "   ").encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "padded": CLEAN.replace("\t", " \t ").encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n\t\t\t\n\n")).encode(),
    "title": ("Subject image and condition age list, 2024\n\n" + CLEAN).encode(),
    "title of one known word": ("Images,,,\n" + CLEAN.replace("\t", ",")).encode(),
    "synonyms": CLEAN.replace("image\tsubject", "File Name\tParticipant_ID").replace("age", "AGE").encode(),
    "header repeated": CLEAN.replace("c.nii", CLEAN.splitlines()[0] + "\nc.nii").encode(),
}


@pytest.fixture
def table(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", **options)

    return read


def assert_clean(table, folder):
    assert table.images() == [folder / name for name in ("a b.nii", "c.nii", "d.nii")]
    assert table.text("subject") == ["001", "002", "003"]
    assert table.categories("condition").names == ("NA", "café")
    assert table.numbers("age").tolist() == [20.5, 31, 40.25]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(table, tmp_path, form):
    assert_clean(table(SAVED_AS[form]), tmp_path)


def test_a_workbook_with_a_title_and_a_sheet_of_remarks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Scanned in 2024"])
    sheet = book.create_sheet()
    header, *rows = (line.split("\t") for line in CLEAN.splitlines())
    for row in [["Pilot"], [], header, *([*row[:3], float(row[3])] for row in rows)]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_clean(read_table(tmp_path / "t.xlsx"), tmp_path)


def test_one_column_under_a_title(table):
    assert table("Subject image list\nimage\na.nii\nb c.nii\nd.nii\n").text("image") == ["a.nii", "b c.nii", "d.nii"]


def test_case_and_the_bids_prefix_do_not_split_a_category(table):
    read = table("subject,label\nsub-01,Face\n01,face \nSUB-02,n/a\n")
    assert read.categories("subject").codes.tolist() == [0, 0, 1]
    assert read.categories("label", allow_missing=True).codes.tolist() == [0, 0, -1]


def test_a_dataframe_gives_what_its_file_would():
    read = read_table(pd.DataFrame({"run": [1.0, 2.0], "label": ["None", None]}, index=[7, 3]))
    assert (read.text("run"), read.text("label")) == (["1", "2"], ["None", ""])


def test_where_and_column(table):
    text = "PTID2,dx,site\na,CN,1\nb,AD,1\nc,smc,2\nd,cn,2\n"
    read = table(text, where=["DX=cn", "dx=SMC", "subject!=d"], columns=["subject=ptid2"])
    assert read.text("subject") == ["a", "c"]


@pytest.mark.parametrize(
    ("where", "kept"), [(["age>=60"], "bc"), (["age > 60"], "c"), (["age<=60", "age>9"], "b"), (["dx=>x"], "d")]
)
def test_where_compares_numbers(table, where, kept):
    assert table("subject,age,dx\na,9,\nb,60,\nc,100,\nd,n/a,>x\n", where=where).text("subject") == list(kept)


def test_typing_slips_do_not_split_a_class_or_a_run(table):
    slips = ["caf\xe9 noir", "cafe\u0301 noir", "Caf\xe9\xa0 noir.", "\uff43af\xe9 noir"]
    read = table("label,run\n" + "".join(map("{},{}\n".format, slips, ["1", "01", "1.0", "\uff11"])))
    assert [len(read.categories(role).names) for role in ("label", "run")] == [1, 1]


@pytest.mark.parametrize("text", ["x;y z\n0,5;1,5\n2,5;3,5\n", "x , y z\n0.5 , 1.5\n2.5 , 3.5\n"])
def test_a_header_of_unknown_names_is_found(table, text):
    assert table(text).numbers("y z").tolist() == [1.5, 3.5]


def test_columns_that_differ_in_a_sign_are_told_apart(table):
    assert table("image,CS+,CS-\na,1,2\n").numbers("CS-").tolist() == [2]


def test_a_formatted_cell_in_a_far_corner_is_ignored(tmp_path):
    book = openpyxl.Workbook()
    for row in (["image"], ["a.nii"]):
        book.active.append(row)
    book.active["XFD100000"].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").text("image") == ["a.nii"]


def test_a_spreadsheets_error_is_no_class(table):
    with pytest.raises(InputError, match=r"Row 3 .* '#REF!'"):
        table("label\nface\n#REF!\n").categories("label")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("image,years\na,3\n", {}, "no 'age' column; its columns are: image, years"),
        ("image,age\na,3\n\nb,old\n", {}, "Row 4 of t.csv has 'old' under 'age'"),
        ("image,age\na,3\nb,\n", {}, "Row 3 of t.csv is empty"),
        ("image,age\na,3\nb,4\nc,5,5\nd,6\n", {}, "Line 4 of t.csv has 3 cells"),
        ("image\tage\na\t1,502\nb\t987\n", {}, "decimals or thousands"),
        ("image;age\na;1.502\nb;987\n", {}, "decimals or thousands"),
        ("image,age,Age\na,3,4\n", {}, "several columns"),
        ("image,age\n", {}, "no rows"),
        ("", {}, "empty"),
        (bytes(range(256)), {}, "not a text table"),
        ("image,age\na,3\n", {"where": ["age=4"]}, "That column holds: 3"),
        ("image,age\na,3\n", {"where": ["age"]}, "COLUMN=VALUE"),
        ("image,age\na,3\n", {"columns": ["subject=PTID"]}, "no 'PTID' column"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, content, options, message):
    with pytest.raises(InputError, match=message):
        table(content, **options).numbers("age")
