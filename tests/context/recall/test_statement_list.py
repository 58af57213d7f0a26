from retentive.context.recall import statement_list
from support import texts, user

SAID = ["I live in Berlin.", "I am vegetarian.", "I play the cello.", "I no longer live in Berlin, I moved to Paris."]


def test_a_page_that_reads_only_the_newest_rows_is_that_of_the_whole_list(real, monkeypatch):
    for day, text in enumerate(SAID, 1):
        real.thread(f"t{day}").add(user(text, at=f"2026-03-0{day}"))
    whole = real.statements()
    monkeypatch.setattr(statement_list, "_ROWS_PER_LISTED", 0)
    monkeypatch.setattr(statement_list, "_ROWS_PER_FETCH", 1)

    assert [hit for offset in range(5) for hit in real.statements(1, offset=offset)] == whole
    assert texts(whole) == SAID[::-1] and real.statements(thread="t1")[0].withdrawn_by == (whole[0].statement,)


def test_the_closest_come_first_when_a_subject_is_given(real):
    real.thread("t").add(user(" ".join(SAID[:3])))
    assert [real.statements(1, about=subject)[0].text for subject in ("home town", "diet", "music")] == SAID[:3]
