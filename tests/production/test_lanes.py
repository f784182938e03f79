import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from urllib.error import HTTPError
from urllib.request import urlopen

from waitress import wasyncore
from waitress.server import create_server

from portal.lanes import Lanes
from tests.production.servers import eventually


def test_a_crowd_that_asks_why_takes_turns_and_leaves_the_other_threads_free():
    answer, asking = threading.Event(), []

    def application(environ, start_response):
        if environ["QUERY_STRING"] == "job=1":
            asking.append(environ["PATH_INFO"])
            answer.wait(60)
        start_response("200 OK", [("Content-Length", "2")])
        return [b"ok"]

    def get(path):
        try:
            with urlopen(f"http://127.0.0.1:{server.effective_port}{path}", timeout=60) as response:
                return response.status
        except HTTPError as error:
            return error.code

    sockets = {}
    server = create_server(Lanes(application, whys=7, others=2), map=sockets, host="127.0.0.1", port=0, threads=9)
    with ThreadPoolExecutor(9) as pool:
        pool.submit(server.run)
        try:
            whys = [pool.submit(get, path) for path in ["/api/v1/why/?job=1", "/jobs/7/why/?job=1"] * 4]
            assert next(as_completed(whys, timeout=60)).result() == 429  # So the other seven have their places.
            eventually(lambda: asking, "the first turn")
            assert [get("/budgets/"), get("/api/v1/why/?job=2&remedies=true")] == [200, 200]
            assert len(asking) == 1
            answer.set()
            assert sorted(why.result() for why in whys) == [200] * 7 + [429]
        finally:
            answer.set()
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))


def test_requests_from_many_threads_run_on_few_which_can_keep_a_connection():
    ran_on = set()

    def application(environ, start_response):
        ran_on.add(threading.current_thread())
        return [b"ok"]

    lanes, environ = Lanes(application, whys=7, others=2), {"PATH_INFO": "/budgets/", "QUERY_STRING": ""}
    askers = [threading.Thread(target=lanes, args=(environ, None)) for _ in range(20)]
    for asker in askers:
        asker.start()
    for asker in askers:
        asker.join()
    assert 1 <= len(ran_on) <= 2
