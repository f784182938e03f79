from typing import Any

from assistant.conversation import reply
from assistant.management.base import AssistantCommand
from assistant.remote import COMMANDS, questions
from assistant.understanding.context import parsed


class Command(AssistantCommand):
    name = "ask"
    help = COMMANDS[name]

    def handle(self, *args: Any, **options: Any) -> None:
        asker, context = self.asker(options), parsed(options["context"])
        for question in questions(options["question"]):
            said = reply(asker, question, context)
            context = parsed(said.context)
            self.show(said.to_json(), options)
