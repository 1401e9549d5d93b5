from app.widgets.controls import IconButton


def test_a_squeezed_icon_button_keeps_room_for_its_icon(user):
    button = IconButton("close", "Dismiss")
    user.qtbot.addWidget(button)
    button.resize(8, 8)
    assert button.grab().height() > button.iconSize().height()
