"""Opens the window as `clozelab` does, and prints a line when its first prediction is shown."""

from core.jobs.tuning import tune_torch


def main() -> None:
    tune_torch()
    from app.engine.engine import Engine
    from app.pages.masking.page import MaskingPage
    from app.shell.application import create_application
    from app.shell.window import MainWindow

    application, window = create_application(), MainWindow(Engine())
    page = window.open_page("Masking")
    assert isinstance(page, MaskingPage)
    page.predictions.answered.connect(lambda: print("shown", flush=True))
    window.show()
    application.exec()


if __name__ == "__main__":
    main()
