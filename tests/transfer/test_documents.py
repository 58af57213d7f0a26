import csv
import io
import random
import stat
import zipfile
from datetime import UTC, datetime

import docx
import pytest
from docx.oxml import OxmlElement
from fpdf import FPDF
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, TextStringObject

from retentive import InvalidInputError, RetentiveWarning

SECTIONS = {"Holidays": "Staff get 27 days of paid leave.", "Expenses": "Taxis are repaid within a fortnight."}
ROWS = [
    ["user", 'Where is the café, "Züri"?\nAsk; then, tell', "14/03/2024 09:30", "t1"],
    ["assistant", "By the station.", "05/04/2024 09:31", "t1"],
]


def html(path):
    body = "".join(f"<h2>{title}</h2><p>{text}</p>" for title, text in SECTIONS.items())
    path.write_text(f"<html><head><style>p {{}}</style></head><body><script>track()</script>{body}</body></html>")


def markdown(path):
    path.write_text("".join(f"# {title}\n\n{text}\n\n```sh\n# a comment\n```\n" for title, text in SECTIONS.items()))


def word(path):
    document = docx.Document()
    for title, text in SECTIONS.items():
        document.add_heading(title)
        document.add_paragraph(text)
    document.save(path)


def pdf(path, texts=None, password=None):
    document = FPDF()
    document.set_font("helvetica")
    if password:
        document.set_encryption(password, password)
    for text in texts or SECTIONS.values():
        document.add_page()
        document.cell(text=text)
    document.output(path)


def rtf(path):
    path.write_text(r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 " + SECTIONS["Expenses"] + r"\par}")


WRITERS = {"a.html": html, "a.md": markdown, "a.docx": word, "a.PDF": pdf, "a.rtf": rtf}


@pytest.mark.parametrize("name", WRITERS)
def test_a_hit_names_its_file_and_its_page_or_heading(memory, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    memory.import_files(path)
    hit = memory.search("are taxis repaid", 1)[0]
    section = {"a.PDF": "Page 2", "a.rtf": None}.get(name, "Expenses")
    assert (hit.title, hit.source, hit.section) == (name, str(path), section)
    assert SECTIONS["Expenses"] in hit.text
    assert not any(other in hit.text for other in ("27 days", "<", "track", "fonttbl"))
    assert hit.place in memory.context("are taxis repaid?").text


def test_a_changed_file_replaces_its_passages(memory, tmp_path):
    pdf(path := tmp_path / "rules.pdf")
    memory.add_file(path)
    pdf(path, ["Taxis are never repaid."])
    memory.import_files(path)
    assert [hit.text for hit in memory.search("taxis fortnight")] == ["## Page 1\n\nTaxis are never repaid."]


def test_documents_that_cannot_be_read_say_why(memory, tmp_path):
    pdf(tmp_path / "scan.pdf", [" "])
    pdf(tmp_path / "locked.pdf", password="secret")
    (tmp_path / "deep.html").write_text("<div>" * 5000 + "text")
    with zipfile.ZipFile(tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 60_000_000)
    (tmp_path / "locked.docx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    (tmp_path / "none.pdf").touch()
    causes = {"scan.pdf": "OCR", "locked.pdf": "password", "deep.html": "nested", "bomb.docx": "limit"}
    causes |= {"locked.docx": "password", "none.pdf": "is empty"}
    for name, cause in causes.items():
        with pytest.raises(InvalidInputError, match=cause):
            memory.add_file(tmp_path / name)
    assert not memory.list()


def claim_form(path, *, to_the_standard):
    pdf(path, ["Claim"])
    document, fields = PdfWriter(clone_from=path), ArrayObject()
    document.add_annotation(0, FreeText(text="Sent to the o\ufb03ce", rect=(0, 0, 99, 99)))
    for name, value in (
        ("Surname", TextStringObject("Lee")),
        ("Urgent", NameObject("/Yes")),
        ("No", TextStringObject("")),
    ):
        field = DictionaryObject({NameObject("/T"): TextStringObject(name), NameObject("/V"): value})
        fields.append(document._add_object(field) if to_the_standard else field)
    document.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
    document.encrypt("", "the owner's", algorithm="AES-256")
    document.write(path)
    return path


def test_a_pdf_that_only_forbids_editing_is_read_with_what_was_typed_and_filled_in(memory, tmp_path):
    text = memory.add_file(claim_form(tmp_path / "a.pdf", to_the_standard=True)).text
    assert text == "## Page 1\n\nClaim\nSent to the office\n\n## Form\n\nSurname: Lee\nUrgent: Yes"


def test_a_broken_form_costs_only_itself(memory, tmp_path):
    with pytest.warns(RetentiveWarning, match="form that cannot be read"):
        assert memory.add_file(claim_form(tmp_path / "a.pdf", to_the_standard=False)).text.endswith("office")


@pytest.mark.parametrize(("element", "kind"), [("m:oMath", "equations"), ("w:fldSimple", "computed fields")])
def test_what_is_not_read_of_a_word_file_is_warned_of(memory, tmp_path, element, kind):
    document = docx.Document()
    document.add_paragraph("The dose is")._p.append(OxmlElement(element))
    document.save(path := tmp_path / "dose.docx")
    with pytest.warns(RetentiveWarning, match=f"dose.docx has {kind}"):
        assert memory.add_file(path).text == "The dose is"


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_zip_reads_as_the_folder_that_it_unpacks_to(memory, tmp_path, separator):
    members = [("a/", ""), ("a/note.md", "Old"), ("a/note.md", "New"), ("a/.git/config", "[core]")]
    with zipfile.ZipFile(path := tmp_path / "notes.zip", "w") as archive:
        for name, text in members:
            archive.writestr(name.replace("/", separator), text)
        link = zipfile.ZipInfo("link.md")
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, "a/note.md")
    assert memory.import_files(path).left_out == {"links and special files": 1}
    assert [(each.title, each.text) for each in memory.list()] == [("note.md", "New")]


def test_a_word_in_utf_16_with_no_mark_is_read(memory, tmp_path):
    (path := tmp_path / "short.txt").write_bytes("Привет".encode("utf-16-le"))
    assert memory.add_file(path).text == "Привет"


def test_utf_8_is_never_taken_for_a_code_page(memory, tmp_path):
    chance = random.Random(0)
    for first, last in [(0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0x410, 0x44F), (0xC0, 0x17F), (0x21, 0x7E)] * 4:
        rare = "".join(chr(chance.randint(first, last)) for _ in range(4)) * chance.randint(1, 9)
        (path := tmp_path / "a.txt").write_text(text := f'{{"type": "line", "id": 7}} {rare} ' * 3, "utf-8")
        assert memory.add_file(path).text == text


def table(separator=",", header=("role", "content", "timestamp", "thread_id"), rows=ROWS):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([header, *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        table().encode(),
        table(";").encode("utf-8-sig"),
        table("\t", ("Sender", " Message", "Created At", "Conversation ID")).encode("utf-16"),
        ("Chat export, March\n\nsep=;\n" + table(";") + ";;;\n\n").encode(),
        (table(rows=ROWS[:1]) + table(rows=ROWS[1:])).encode(),
    ],
)
def test_a_csv_log_reads_the_same_however_it_was_saved(memory, tmp_path, saved):
    (path := tmp_path / "log.csv").write_bytes(saved)
    memory.import_files(path)
    assert [(each.role, each.text, each.at) for each in memory.thread("t1").history()] == [
        ("user", ROWS[0][1], datetime(2024, 3, 14, 9, 30, tzinfo=UTC)),
        ("assistant", ROWS[1][1], datetime(2024, 4, 5, 9, 31, tzinfo=UTC)),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(rows=ROWS[1:]), "line 2.*ambiguous"),
        (table() + "user,one, two,14/03/2024,t1\n", "line 5.*5 fields"),
        (table() + 'user,"never closed\n', "line 5.*quotes"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(memory, tmp_path, text, cause):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(InvalidInputError, match=cause):
        memory.import_files(path)
    assert not memory.threads()


def test_a_help_desks_log_keeps_tickets_times_and_staff_apart(memory, tmp_path):
    (path := tmp_path / "desk.csv").write_text(
        "Ticket ID,Author,Body,Timestamp (UTC)\n"
        "2,Sam,Sent again,2024-05-21 09:31\n,Customer,Still late,2024-05-21 09:30\n1,Customer,Late,2024-05-20 08:00\n"
    )
    memory.import_files(path)
    assert [(each.role, each.name, each.at.day) for each in memory.thread("2").history()] == [
        ("user", None, 21),
        ("assistant", "Sam", 21),
    ]
    assert [each.text for each in memory.thread("1").history()] == ["Late"]


def test_html_keeps_its_cells_items_and_powers(memory, tmp_path):
    page = "<table><tr><th>Plan<th>Price<tr><td>Pro<td>34</table><ul><li>nuts<li>milk</ul><p>10<sup>3</sup> mg"
    (path := tmp_path / "a.html").write_text(page)
    text = memory.add_file(path).text
    assert all(part in text for part in ("| Pro | 34 |", "* nuts\n* milk", "10^3^ mg"))


@pytest.mark.parametrize(
    "text",
    [
        "name,role,message\nAda,engineer,Back on Monday\n",
        "sender,message\nKim,Who wants lunch\nRobin,me\nKim,I am vegan\n",
        'sender,message\nKim,"Who is it for?\nuser, or admin"\n',
    ],
)
def test_any_other_table_is_a_document(memory, tmp_path, text):
    (path := tmp_path / "staff.csv").write_text(text)
    memory.import_files(path)
    assert [record.kind for record in memory.list()] == ["file"]


def test_a_message_that_is_a_roles_name_does_not_change_who_speaks(memory, tmp_path):
    (path := tmp_path / "a.csv").write_text("thread,sender,message\nt,Bot,Who is it for?\nt,Kim,me\n")
    memory.import_files(path)
    assert [message.role for message in memory.thread("t").history()] == ["assistant", "user"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_stray_nul_is_ordinary_text(memory, tmp_path, encoding):
    (tmp_path / "a.csv").write_text("thread,role,content\nt,user,Café\0 au lait\n", encoding)
    (tmp_path / "a.md").write_text("# Café\0 au lait", encoding)
    memory.import_files([tmp_path / "a.csv", tmp_path / "a.md"])
    assert (memory.thread("t").history()[0].text, memory.list()[0].text) == ("Café\0 au lait", "# Café\0 au lait")


def test_pages_with_no_text_are_counted_and_warned_of(memory, tmp_path):
    pdf(path := tmp_path / "a.pdf", ["The lease", " ", " "])
    with pytest.warns(RetentiveWarning, match=r"a\.pdf .* \(2, 3\).* OCR"):
        assert memory.import_files(path).left_out == {"pages with no text": 2}
    with pytest.warns(RetentiveWarning, match="OCR"):
        assert "The lease" in memory.add_file(path).text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*WRITERS, "a.csv"])
def test_a_damaged_file_is_read_or_refused(memory, tmp_path, name):
    WRITERS.get(name, lambda path: path.write_text(table()))(path := tmp_path / name)
    whole, chance = path.read_bytes(), random.Random(name)
    for _ in range(25):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.randbytes(chance.randrange(3)) + whole[at + chance.randrange(40) :])
        try:
            memory.import_files(path, dry_run=True)
        except InvalidInputError as error:
            assert name in str(error)
