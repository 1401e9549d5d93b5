import math
import shutil

import pytest
from PySide6.QtCore import QRect, QSize, Qt

import clozelab
from app.commands.copying import command_line
from core.decoding.requests import GenerateRequest
from core.decoding.results import PHRASES_MISSING, Generated
from core.jobs.wording import ordinal, percent
from tests.support.driver import CONTROL
from tests.support.jobs import last
from tests.support.tiny_models import edit_json


def texts(page):
    return [column.written.text for column in page.columns]


def names(page):
    return [column.name.partition(" ")[2] for column in page.columns]


@pytest.fixture
def page(user, tiny):
    page = user.open("Decoding")
    user.type(page.length, "12")
    user.pick_folder(page.picker, tiny("t5"))
    return page


def click_token(user, column, index):
    user.click(column.text, QRect(column.text.token_point(index), QSize(1, 1)))
    user.rest()


def run(user, page):
    user.press(page, "Run")
    user.rest()


def test_the_columns_show_what_the_job_writes(user, page, tiny):
    user.type(page.prompt, "The <b>train</b>")
    user.type(page.seed, "5")
    user.key(page.prompt, Qt.Key.Key_Return, CONTROL)
    user.rest()
    expected = last(
        GenerateRequest(str(tiny("t5")), "The <b>train</b>", max_new_tokens=12, seed=5).run(), Generated
    )
    assert [column.text.toPlainText() for column in page.columns] == [
        column.text for column in expected.columns
    ]
    assert f"{expected.columns[3].mean_log_probability:.2f}" in page.columns[3].figures.text()
    view = page.probabilities
    user.type(view.smoothing, "1")
    assert view.plot.points(view.series[3])[1] == pytest.approx(
        [100 * math.exp(each) for each in expected.columns[3].log_probabilities], rel=1e-3
    )


def test_a_decoder_shows_its_prompt_as_typed(user, page, tiny):
    user.type(page.prompt, "<s>a &amp; b")
    user.pick_folder(page.picker, tiny("gpt2"))
    assert all(column.text.toPlainText().startswith("<s>a &amp; b") for column in page.columns)


def test_a_control_changes_only_its_own_column(user, page):
    before, untouched = texts(page), page.columns[3].written
    user.type(page.columns[2].control, "1")
    assert [column.stale.isVisible() for column in page.columns] == [False, False, True, False, False]

    run(user, page)
    assert not page.columns[2].stale.isVisible()
    assert before[2] != before[0]
    assert texts(page) == [*before[:2], before[0], *before[3:]]
    assert page.columns[3].written is untouched


def test_text_streams_and_stop_keeps_it(user, page):
    user.type(page.length, "2000")
    user.press(page, "Run")
    user.wait(lambda: page.columns[0].written and len(page.columns[0].written.ids) > 10)
    user.press(page, "Stop")
    stopped = texts(page)
    user.settle()
    user.wait(lambda: all(lane.wait_until_idle(0) for lane in user.window.context.engine._workers.values()))
    user.settle()
    assert texts(page) == stopped
    assert page.run_button.text() == "Run"


def test_add_duplicate_remove_and_undo_up_to_eight(user, page):
    before = texts(page)
    user.pick(page.columns[2].menu_button, "Duplicate")
    for item in ("Add a min-p", "Add a beam", "Add greedy"):
        user.pick(page.columns_menu, item)
    user.rest()
    assert names(page)[2:] == ["Top-k 40", "Top-k 40", "Top-p 0.9", "Temperature 0.7", "Min-p 0.1", "Beam 4"]
    assert "room for 8" in page.notices.text
    assert texts(page)[:6] + texts(page)[7:] == [*before[:3], *before[2:], before[1]]

    user.pick(page.columns[0].menu_button, "Remove")
    assert [column.name for column in page.columns][:2] == ["1. Beam 4", "2. Top-k 40"]
    user.pick(page.columns_menu, "Undo")
    user.rest()
    assert (names(page)[0], texts(page)[0]) == ("Greedy", before[0])


def test_editing_a_column_and_sweeping_a_setting(user, page):
    greedy = page.columns[0]
    user.pick(greedy.menu_button, "Edit")
    assert not greedy.editor.boxes["top-k"].isEnabled()
    user.type(greedy.editor.boxes["no-repeat-ngram"], "1")
    run(user, page)
    assert len(set(greedy.written.ids)) == 12
    user.type(greedy.editor.stop, f'zzz, "{greedy.written.texts[2]}"')
    run(user, page)
    assert (len(greedy.written.ids), greedy.written.ending) == (3, "stop string")

    user.pick(page.sweep_menu, "Temperature")
    user.rest()
    assert names(page) == [
        "Temperature 0.3",
        "Temperature 0.7",
        "Temperature 1",
        "Temperature 1.3",
        "Temperature 1.8",
    ]
    assert {column.details.text() for column in page.columns} == {"Ban 1 · 2 stop strings"}
    assert len(set(texts(page))) > 1


def test_a_column_can_use_another_model_with_its_chat_template(user, page, tiny):
    user.type(page.prompt, "Hello")
    run(user, page)
    assert not page.chat.isVisible()
    column = page.columns[0]
    user.pick(column.menu_button, "Edit")
    user.pick_folder(column.editor.picker, tiny("llama"))
    user.rest()
    for chat in (True, False):
        expected = last(
            GenerateRequest(str(tiny("llama")), "Hello", max_new_tokens=12, chat=chat).run(), Generated
        )
        assert column.written.ids == expected.columns[0].ids
        user.click(page.chat)
        user.rest()
    user.press(column.editor, "Use the page's model")
    user.rest()
    assert column.asked.model == str(tiny("t5"))


def test_a_conversation_goes_on_from_the_picked_answer(user, page, tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "roomy")
    edit_json(folder / "config.json", max_position_embeddings=256)
    user.type(page.length, "3")
    user.pick_folder(page.picker, folder)
    user.type(page.prompt, "a")
    run(user, page)
    answer = page.columns[2].written.text
    user.pick(page.columns[2].menu_button, "Go on from this")
    assert (page.prompt.text(), page.conversation.history) == ("", ("a", answer))
    user.type(page.prompt, "b")
    run(user, page)
    asked = {"model": folder, "prompt": "b", "history": ["a", answer]}
    assert page.conversation.text.toPlainText() == clozelab.next_token(**asked).templated_prompt
    assert answer in page.conversation.text.toPlainText()
    assert page.columns[0].written.ids == clozelab.generate(**asked, max_new_tokens=3).columns[0].ids
    assert command_line(page.operation()).count("--turn") == 2
    assert page.fields()["history"].get() == ["a", answer]
    user.press(page, "Back one turn")
    assert (page.prompt.text(), page.conversation.history) == ("a", ())


def test_a_continuation_joins_the_prompt_and_curves_name_their_models(user, page, tiny):
    user.pick_folder(page.picker, tiny("gpt2"))
    user.type(page.prompt, "The")
    run(user, page)
    longer = "The" + page.columns[0].written.text
    user.pick(page.columns[0].menu_button, "Go on from this")
    user.rest()
    assert (page.columns[1].asked.prompt, page.conversation.history) == (longer, ())
    user.pick(page.columns[0].menu_button, "Edit")
    user.pick_folder(page.columns[0].editor.picker, tiny("llama"))
    user.rest()
    page.tabs.open(page.probabilities)
    first, second, *_ = (series.name for series in page.probabilities.series)
    assert (tiny("llama").name in first, tiny("gpt2").name in second) == (True, True)
    assert "mean of the last 8" in page.probabilities.plot.accessibleName()


def test_bert_beside_a_decoder_waits_for_its_download(user, page, hub, tiny):
    hub.offer("google-bert/bert-base-uncased", tiny("bert"))
    user.pick(page.columns_menu, "BERT beside")
    user.rest()
    assert [column.written is None for column in page.columns] == [False, False, True, True, True]
    assert not hub.requests
    user.press(page, "Download")
    user.wait(lambda: all(column.written and column.written.ending for column in page.columns))
    assert "is an encoder" in page.notices.text


def test_inspecting_reshaping_and_branching(user, page):
    column, inspector = page.columns[2], page.inspector
    click_token(user, column, 4)
    assert (page.tabs.current, inspector.title.text(), inspector.step.value()) == (
        inspector,
        "3. Top-k 40",
        5,
    )
    filtered = inspector.table.filtered
    assert [stage.kept for stage in filtered.stages] == [600, 40]
    taken = filtered.scores.order.tolist().index(column.written.ids[4])
    assert math.log(filtered.stages[0].probabilities[taken]) == pytest.approx(
        column.written.log_probabilities[4], abs=1e-3
    )

    user.key(inspector.dials["top-k"].slider, Qt.Key.Key_End)
    user.key(inspector.dials["temperature"].slider, Qt.Key.Key_PageDown)
    user.rest()
    sharper = inspector.table.filtered.stages
    assert sharper[-1].kept == 600
    assert sharper[-1].entropy < sharper[0].entropy

    rank = 1 if taken == 0 else 0
    user.click(inspector.table, inspector.table.row_box(rank))
    user.rest()
    branch = page.columns[3]
    assert branch.written.ids[:5] == (*column.written.ids[:4], filtered.scores.order[rank])
    assert branch.details.text() == "branch at 5"

    user.key(column.text, Qt.Key.Key_Right)
    user.key(column.text, Qt.Key.Key_Right)
    user.rest()
    assert (inspector.title.text(), inspector.step.value()) == ("3. Top-k 40", 2)
    user.key(inspector.dials["top-k"].slider, Qt.Key.Key_Home)
    user.press(inspector, "Use in the column")
    user.rest()
    assert column.written.ids == page.columns[0].written.ids


def test_another_model_drops_a_branch(user, page, tiny):
    click_token(user, page.columns[0], 1)
    user.click(page.inspector.table, page.inspector.table.row_box(3))
    user.pick_folder(page.picker, tiny("gpt2"))
    assert page.columns[1].written.ids == page.columns[0].written.ids


def test_a_branch_comes_back_at_the_next_start_and_from_a_copy(user, page):
    click_token(user, page.columns[0], 1)
    user.click(page.inspector.table, page.inspector.table.row_box(3))
    user.rest()
    written = [column.written.ids for column in page.columns]
    assert written[0] != written[1]
    page = user.reopen().pages.current
    assert [column.written.ids for column in page.columns] == written
    for caption in ("Start afresh", "Before the last one"):
        user.pick(user.window.workspace_button, caption)
        user.settle()
    assert [column.written.ids for column in page.columns] == written


def test_the_usual_length_fits_a_small_context_and_ones_own_stays(user, tiny):
    page = user.open("Decoding")
    user.pick_folder(page.picker, tiny("gpt2"))
    assert (page.length.value(), page.notices.text) == (32, "")
    user.type(page.length, "60")
    user.pick_folder(page.picker, tiny("gpt2"))
    assert page.length.value() == 60


def test_the_beam_tree_replays_and_zooms(user, page):
    user.tab(page.tabs, "Beam tree")
    view, written = page.beam, page.columns[1].written
    canvas = view.canvas
    assert (
        tuple(nodes[index].id for nodes, index in zip(canvas.tree.steps, canvas.path, strict=True))
        == written.ids
    )
    assert view.summary.text().startswith("2. Beam 4: ")
    user.key(view.step, Qt.Key.Key_Home)
    assert canvas.path == [0]
    assert "Pruned" in canvas.tip_at(canvas.node_box(0, 5).center().toPoint())
    wide = canvas.node_box(0, 0).width()
    user.key(view.zoom, Qt.Key.Key_Home)
    assert canvas.node_box(0, 0).width() < wide / 4
    canvas.grab()

    user.pick(page.columns[1].menu_button, "Remove")
    assert "Add a beam" in view.results.hint


def test_a_pasted_continuation_joins_the_plot(user, page):
    view = page.probabilities
    user.type(view.own.editor, "the the the")
    user.rest()
    assert view.series[-1].name == "Yours"
    assert len(view.plot.points(view.series[-1])[0]) == 3
    user.type(view.own.editor, "")
    user.wait(lambda: len(view.series) == 5)


def test_many_samples(user, page):
    user.tab(page.tabs, "Samples")
    user.type(page.samples.count, "6\t")
    user.rest()
    marks = {
        points[0].caption: points[0] for points in page.samples.plot.points.values() if points[0].caption
    }
    assert list(marks) == [column.name for column in page.columns]
    assert marks["1. Greedy"].x > marks["4. Top-p 0.9"].x
    assert marks["1. Greedy"].y < marks["4. Top-p 0.9"].y
    assert page.samples.table.rows()[0][2].startswith("6 × ")


def test_changing_the_columns_leaves_running_and_stopped_ones_alone(user, page):
    user.type(page.length, "2000")
    user.press(page, "Run")
    first = page.columns[0]
    user.wait(lambda: first.written and len(first.written.ids) > 30)
    user.pick(page.columns_menu, "Add a sampler")
    assert len(first.written.ids) > 30
    user.wait(lambda: page.columns[5].written)
    user.press(page, "Stop")
    stopped = first.written
    user.pick(page.columns[1].menu_button, "Remove")
    user.rest()
    assert (first.written, page.speed.text()) == (stopped, "Stopped")


def test_results_keep_their_own_name_and_an_edit_can_be_undone(user, page):
    column = page.columns[2]
    user.type(column.control, "7")
    assert (page.board.current, column.name, column.result_name) == (column, "3. Top-k 7", "3. Top-k 40")
    user.key(column.control, Qt.Key.Key_Return, CONTROL)
    user.rest()
    assert column.result_name == "3. Top-k 7"
    user.pick(page.columns_menu, "Undo")
    assert names(page)[2] == "Top-k 40"


def test_another_prompt_drops_a_branch_and_a_broken_model_spares_the_other_columns(
    user, page, tiny, tmp_path
):
    click_token(user, page.columns[0], 1)
    user.click(page.inspector.table, page.inspector.table.row_box(3))
    broken = shutil.copytree(tiny("gpt2"), tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"nothing")
    user.pick(page.columns[5].menu_button, "Edit")
    user.pick_folder(page.columns[5].editor.picker, broken)
    user.pick(page.examples, "A fact")
    user.rest()
    assert page.columns[1].written.ids == page.columns[0].written.ids
    assert [column.stale.isVisible() for column in page.columns] == [False] * 5 + [True]
    assert "damaged" in page.columns[5].stale.text()


def test_the_models_own_settings_are_a_column_that_follows_the_model(user, page, tiny, tmp_path):
    folder = shutil.copytree(tiny("bart"), tmp_path / "bart")
    settings = {"num_beams": 3, "no_repeat_ngram_size": 2, "forced_bos_token_id": 0, "forced_eos_token_id": 2}
    edit_json(folder / "generation_config.json", **settings)
    user.pick(page.columns_menu, "Add the model's own settings")
    user.rest()
    own = page.columns[-1]
    assert (own.name, own.details.text(), own.written.ids) == (
        "6. Own settings",
        "greedy",
        page.columns[0].written.ids,
    )

    user.pick_folder(page.picker, folder)
    user.settle()
    expected = clozelab.generate(folder, page.prompt.text(), strategies=["own"], max_new_tokens=12)
    assert (own.details.text(), list(own.written.ids)) == ("Beam 3 · Ban 2", expected.results[0].ids)
    assert (own.written.ids[0], own.written.tree is not None, "own" in command_line(page.operation())) == (
        0,
        True,
        True,
    )

    user.tab(page.tabs, "Settings")
    user.type(own.editor.boxes["width"], "2")
    user.key(own.editor.boxes["width"], Qt.Key.Key_Tab)
    assert str(own.strategy) == "beam:width=2,no-repeat-ngram=2,rules=own"
    user.click(own.editor.rules)
    assert str(own.strategy) == "beam:width=2,no-repeat-ngram=2"


def test_step_leads_with_a_sentence_and_keeps_a_rare_token_in_sight(user, page):
    column, view = page.columns[3], page.inspector
    place = min(range(len(column.written.ids)), key=column.written.log_probabilities.__getitem__)
    click_token(user, column, place)
    table = view.table
    rank = table.filtered.scores.order.tolist().index(column.written.ids[place])
    assert [stage.name for stage in table.filtered.stages] == ["Model", "Top-p"]
    assert (
        f"was {ordinal(rank + 1)}, p = {percent(math.exp(column.written.log_probabilities[place]))}"
        in view.sentence.text()
    )
    assert view.sentence.text().endswith(f"one of {table.filtered.stages[1].kept} kept.")
    assert "one seed" in view.reason.text()
    assert not table.viewport().rect().intersects(table.row_box(rank))
    assert table.viewport().rect().contains(table.taken_box())
    user.key(view.dials["top-k"].slider, Qt.Key.Key_Home)
    user.rest()
    assert view.sentence.text().endswith("would keep 1, but not this one.")


def test_each_newer_strategy_shows_its_own_reason(user, page, tiny):
    view = page.inspector
    for caption in ("Contrastive search", "Minimum Bayes risk", "Diverse beam search"):
        user.pick_within(page.columns_menu, "Add another", caption)
        user.rest()
    contrastive, mbr, diverse = page.columns[5:]
    click_token(user, contrastive, 2)
    rows = view.weighed.rows()
    assert [float(a) + float(b) for _, a, b, _ in rows] == pytest.approx(
        [float(each[3]) for each in rows], abs=2e-3
    )
    assert rows[view.weighed.currentIndex().row()][0] == contrastive.written.labels[2]
    click_token(user, mbr, 0)
    assert (len(view.weighed.rows()), view.weighed.rows()[0][2]) == (16, mbr.written.text.strip())
    click_token(user, diverse, 0)
    assert len(view.weighed.rows()) == 2
    user.tab(page.tabs, "Beam tree")
    assert {node.group for node in page.beam.canvas.tree.steps[1]} == {0, 1}

    user.pick(page.columns[0].menu_button, "Edit")
    greedy = page.columns[0].written.ids
    user.pick_folder(page.columns[0].editor.draft, tiny("t5"))
    run(user, page)
    click_token(user, page.columns[0], 1)
    assert page.columns[0].written.ids == greedy
    assert view.weighed.rows()[1][-1] == "✓ kept"
    assert "12 tokens would need 3 passes" in view.reason.text()


def test_a_required_phrase_is_typed_and_its_banks_are_drawn(user, page):
    column = page.columns[1]
    user.pick(column.menu_button, "Edit")
    assert not column.editor.boxes["top-p"].isVisible()
    user.type(column.editor.require, "the rain was")
    run(user, page)
    assert "the rain was" in column.written.text
    user.tab(page.tabs, "Beam tree")
    assert len({node.bank for node in page.beam.canvas.tree.steps[2]}) > 1
    user.tab(page.tabs, "Samples")
    user.type(page.samples.length, "2")
    user.key(page.samples.length, Qt.Key.Key_Return)
    user.rest()
    assert [text for name, _, text in page.samples.table.rows() if name == column.name] == [PHRASES_MISSING]
    user.tab(page.tabs, "Beam tree")
    user.type(page.length, "1")
    run(user, page)
    assert "found no text with" in column.stale.text()
    assert "found no text with" in page.beam.results.hint
    assert page.columns[0].written.ids


def test_one_step_is_shown_under_every_strategy(user, page, tiny):
    user.tab(page.tabs, "Kept")
    user.type(page.compared.prefix, "The train")
    user.rest()
    chart = page.compared.chart
    rows = {name: kept for name, kept, *_ in chart.as_table()[1]}
    expected = clozelab.next_token(tiny("t5"), "The train").strategies
    assert list(rows.values())[1:] == [each.kept for each in expected]
    assert (rows["Greedy"], rows["Top-k 40"], rows["Temperature 0.7"]) == (1, 40, 600)
    assert command_line(page.operation())[1] == "next-token"
    typed = chart.compared
    click_token(user, page.columns[2], 3)
    assert (page.tabs.current, page.compared.prefix.text()) == (page.compared, "")
    assert chart.compared.masses != typed.masses


def test_the_tree_keeps_its_place_and_its_winner_to_itself(user, page):
    user.tab(page.tabs, "Beam tree")
    view, canvas = page.beam, page.beam.canvas
    for step, nodes in enumerate(canvas.tree.steps):
        assert len({canvas.caption(step, row) for row in range(len(nodes))}) == len(nodes)
    bar = canvas.horizontalScrollBar()
    bar.setValue(end := bar.maximum())
    halves = page.tabs.parentWidget()
    halves.moveSplitter(halves.sizes()[0] - 120, 1)
    user.wait(lambda: bar.maximum() != end)
    assert bar.value() == bar.maximum()
    user.key(view.step, Qt.Key.Key_Left)
    assert view.summary.text() == "2. Beam 4: step 11 of 12. The path that leads may yet lose."
