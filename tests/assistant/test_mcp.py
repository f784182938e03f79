"""`gpufolio mcp` against a running portal, through the SDK's own client."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

from people.tokens import issue_token
from tests.conftest import ROOT

HIDDEN_AND_ABSENT = [
    ("query", {"query": {"measure": "balance", "project": "NAME"}}, "birch", "larch"),
    ("query", {"query": {"measure": "spending", "user": "NAME"}}, "hidden-user", "absent-one"),
    ("query", {"query": {"measure": "job_cost", "job": "NAME"}}, "secret-run", "other-thing"),
    ("ask", {"question": "why is job NAME waiting"}, "2", "77"),
]


def test_an_agent_reads_with_the_users_rights(live_server, scattered, lab, tmp_path):
    token = issue_token(user=lab.member, name="agent", scope="read", days=None)
    variables = {"GPUFOLIO_URL": live_server.url, "GPUFOLIO_TOKEN": token, "GPUFOLIO_HOME": str(tmp_path / "unused")}
    server = StdioServerParameters(command=sys.executable, args=[str(ROOT / "manage.py"), "mcp"], env=variables)

    async def converse():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {"query": True, "ask": True}
            left = (await client.call_tool("query", {"query": {"measure": "balance"}})).structured_content
            assert left["figures"]["remaining"] == 1000 and left["links"][0]["url"].startswith(live_server.url)
            for slot in ("cluster", "colour"):
                refused = await client.call_tool("query", {"query": {"measure": "balance", slot: "sim"}})
                assert refused.is_error and slot in refused.content[0].text
            for tool, arguments, *names in HIDDEN_AND_ABSENT:
                asked = [json.loads(json.dumps(arguments).replace("NAME", name)) for name in names]
                hidden, absent = [(await client.call_tool(tool, each)).structured_content for each in asked]
                assert not hidden["answered"] and json.dumps(hidden).replace(*names) == json.dumps(absent)

    with ThreadPoolExecutor() as pool:  # Playwright leaves a loop running in the main thread.
        pool.submit(asyncio.run, converse()).result()
    assert not (tmp_path / "unused").exists()
