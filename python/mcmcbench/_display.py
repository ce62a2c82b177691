"""What a notebook shows: progress, and a report."""

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(is_wanted: bool | None) -> Iterator[Callable[[str, float, float], None]]:
    """Gives what the library calls as it works. By default there is a bar only in a notebook or on a terminal."""
    from tqdm.auto import tqdm

    is_shown = "ipykernel" in sys.modules or sys.stderr.isatty() if is_wanted is None else is_wanted
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc="loading", total=1, leave=False, disable=not is_shown, bar_format=layout) as bar:

        def show(unit: str, done: float, total: float) -> None:
            bar.n = min(done / total, 1) if total else 0
            bar.set_description_str(f"{done:.0f} of {total:.0f} {unit}" if total else unit)

        yield show


def framed(page: bytes) -> str:
    """A whole `page` inside another, where its style and script touch nothing else."""
    style, text = "width: 100%; height: 720px; border: 0", html.escape(page.decode())
    return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{text}"></iframe>'
