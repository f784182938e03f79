from typing import Any

from common import commands


class Command(commands.Command):
    help = "Serve the assistant to an agent as read-only MCP tools. It asks GPUFOLIO_URL with GPUFOLIO_TOKEN."

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        from assistant.mcp_server import main  # The SDK is slow to load.

        raise SystemExit(main())
