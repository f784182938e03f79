"""The process that runs one task. It reports progress on standard output, as a byte for each percentage reached."""

import os

from background.processes import set_up_child


def main() -> None:
    to_parent, (key, attempt) = set_up_child()
    reported = 0

    def report(share: float) -> None:
        nonlocal reported
        if (percentage := int(100 * share)) != reported:
            reported = percentage
            os.write(to_parent, bytes([percentage]))

    from background.attempts import perform
    from background.models import Task

    if task := Task.objects.running().filter(pk=int(key), attempts=int(attempt)).first():
        perform(task, report)


if __name__ == "__main__":
    main()
