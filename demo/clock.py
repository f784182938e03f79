from collections.abc import Iterator
from contextlib import contextmanager


class LabClock:
    """Lab time. It moves only when the live clusters take a step, so no page is ever ahead of them."""

    def __init__(self, now_s: int) -> None:
        self.now_s = now_s

    def __call__(self) -> int:
        return self.now_s

    @contextmanager
    def at(self, moment_s: int) -> Iterator[None]:
        """Date what the block writes in the lab's past."""
        now_s, self.now_s = self.now_s, moment_s
        try:
            yield
        finally:
            self.now_s = now_s
