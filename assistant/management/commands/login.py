from assistant.management.base import RemoteCommand
from assistant.remote import COMMANDS


class Command(RemoteCommand):
    name = "login"
    help = COMMANDS[name]
