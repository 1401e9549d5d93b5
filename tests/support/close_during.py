"""Runs the real application, and closes its window in the middle of a job."""

import sys

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QPushButton

from app.launch import main
from app.shell.window import MainWindow
from core.jobs.events import Progress
from core.jobs.requests import request_for

during, generator, encoder = sys.argv[1:]


def never_yields():
    import torch

    yield Progress("Stuck")
    while True:
        torch.ones(500, 500) @ torch.ones(500, 500)


def script(window):
    """Yields until the job is under way."""
    label = {"start": "Starting", "download": "Downloading", "decoding": "Generating", "training": "Training"}
    if during == "download":
        picker = window.open_page("Masking").picker
        picker.choose("me/stalled")
        while "is supported" not in picker.banner.text.text():
            yield
        next(each for each in picker.banner.findChildren(QPushButton) if "Download (" in each.text()).click()
    elif during == "decoding":
        page = window.open_page("Decoding")
        page.length.setValue(2000)
        page.picker.choose(generator)
    elif during == "training":
        page = window.open_page("Fine-tune")
        page.settings.epochs.setValue(1000)
        page.picker.choose(encoder)
        while not page.start_button.isEnabled():
            yield
        page.start_button.click()
    elif during != "start":
        window.context.slot(window).start(request_for(never_yields)())
    wanted = label.get(during, "Stuck")
    while not any(
        slot.progress and slot.progress.label.startswith(wanted)
        for slot in window.context.engine.busy_slots()
    ):
        yield
    print("closing while busy", flush=True)
    window.close()


def show(window, show=MainWindow.show):
    show(window)
    steps, timer = script(window), QTimer(window, interval=5)
    timer.timeout.connect(lambda: next(steps, None))
    timer.start()


MainWindow.show = show
sys.exit(main([]))
