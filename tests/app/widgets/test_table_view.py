from app.widgets.table_view import TableView


def test_a_cell_that_fails_is_reported_once_and_the_table_lives_on(qtbot):
    rows = [("one", "1"), ("two", "2"), ("three", "3")]
    qtbot.addWidget(table := TableView("Words"))
    table.show_rows(("Word", "Count"), len(rows), rows.__getitem__, wide=0)
    table.show()
    del rows[1:]
    with qtbot.capture_exceptions() as errors:
        for width in (300, 400):
            table.resize(width, 200)
            qtbot.wait(1)
        qtbot.waitUntil(lambda: bool(errors))
    assert [kind for kind, _, _ in errors] == [IndexError]
    assert [table.model().index(row, 0).data() for row in range(3)] == ["one", None, None]
