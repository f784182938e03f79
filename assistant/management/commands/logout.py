from assistant.management.base import RemoteCommand
from assistant.remote import COMMANDS


class Command(RemoteCommand):
    name = "logout"
    help = COMMANDS[name]
