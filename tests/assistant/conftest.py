import pytest

from assistant.asker import Asker
from assistant.conversation import reply
from assistant.understanding.context import parsed
from tests.scheduler_bridge.repacks.conftest import scattered

__all__ = ["scattered"]


@pytest.fixture
def chat():
    """Asks questions in turn, and returns the last reply."""

    def ask(user, *questions):
        context = ""
        for question in questions:
            said = reply(Asker(user), question, parsed(context))
            context = said.context
        return said

    return ask
