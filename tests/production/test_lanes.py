import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from waitress import wasyncore
from waitress.server import create_server

from portal.lanes import Lanes
from tests.production.servers import eventually


def test_a_crowd_that_asks_why_holds_one_thread_and_none_of_the_others():
    answer, asking = threading.Event(), []

    def application(environ, start_response):
        if environ["QUERY_STRING"] == "job=1":
            asking.append(threading.get_ident())
            answer.wait(60)
        start_response("200 OK", [("Content-Length", "2")])
        return [b"ok"]

    def get(path):
        with urlopen(f"http://127.0.0.1:{server.effective_port}{path}", timeout=60) as response:
            return response.read()

    sockets = {}
    server = create_server(application, map=sockets, host="127.0.0.1", port=0, threads=2)
    lanes = server.task_dispatcher = Lanes(server.task_dispatcher)
    with ThreadPoolExecutor(9) as pool:
        pool.submit(server.run)
        try:
            whys = [pool.submit(get, path) for path in ["/api/v1/why/?job=1", "/jobs/7/why/?job=1"] * 4]
            eventually(lambda: len(lanes.queue) == 7, "a line")
            assert [get("/budgets/"), get("/api/v1/why/?job=2&remedies=true")] == [b"ok"] * 2
            answer.set()
            assert [why.result() for why in whys] == [b"ok"] * 8 and len(set(asking)) == 1
        finally:
            answer.set()
            lanes.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
