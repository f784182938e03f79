"""The users of benchmarks/crowd.py: people of each role, who read pages and the API and now and then write."""

import threading
import time
from itertools import cycle, islice
from random import Random
from typing import Any, NamedTuple

import requests
from django.contrib.auth.hashers import make_password

from budgets.models import Membership, TreeNode
from budgets.quarters import Quarter
from people.models import User
from people.tokens import issue_token
from tests.builders import signed_in

ROLES = ("admin", "operator", "owner", "lead", "lead", "member", "member", "member", "member", "viewer")
PASSWORD = "generated-for-the-crowd"
PAGES = ("/budgets/", "/jobs/", "/runs/", "/ledger/", "/clusters/", "/planning/", "/inbox/", "/notices/")
LISTS = ("balances", "usage", "jobs", "runs", "entries", "tree", "nodes", "users/me")
SIGN_IN_SHARE, CHANGE_SHARE = 0.02, 0.1
TIMEOUT_S = 600


class Answer(NamedTuple):
    kind: str
    path: str
    seconds: float
    error: str


class Visitor:
    def __init__(self, user: User, role: str, project: TreeNode, other: TreeNode, url: str) -> None:
        self.user, self.role, self.project, self.other, self.url = user, role, project, other, url
        self.draw = Random(user.username)
        self.token = issue_token(user=user, name="crowd", scope="write", days=1)
        self.cookies = {"sessionid": signed_in(user).cookies["sessionid"].value, "csrftoken": "x" * 32}
        self.answers: list[Answer] = []

    def browse(self, pause_s: float, ending: threading.Event) -> list[Answer]:
        while not ending.wait(self.draw.uniform(0, 2 * pause_s)):
            chance = self.draw.random()
            if chance < SIGN_IN_SHARE:
                self.sign_in()
            elif chance < SIGN_IN_SHARE + CHANGE_SHARE and self.role in ("admin", "owner"):
                self.transfer()
            elif chance < SIGN_IN_SHARE + CHANGE_SHARE / 5:
                self.send("Changes", "POST", "/tokens/", 200, data={"name": "crowd", "scope": "read", "days": 1})
            elif chance < 0.7:
                self.send("Pages", "GET", self.draw.choice((*PAGES, self.project.get_absolute_url())), 200)
            else:
                self.send("API reads", "GET", f"/api/v1/{self.draw.choice(LISTS)}/", 200)
        return self.answers

    def sign_in(self) -> None:
        del self.cookies["sessionid"]
        self.send("Sign-ins", "POST", "/login/", 302, data={"username": self.user.username, "password": PASSWORD})
        self.cookies.setdefault("sessionid", "")

    def transfer(self) -> None:
        sides = {"source": self.project.path, "target": self.other.path}
        body = sides | {"period": str(Quarter.current()), "gpu_hours": 1, "reason": "Generated"}
        self.send("Changes", "POST", "/api/v1/transfers/", 201, json=body)

    def send(self, kind: str, method: str, path: str, expected: int, **options: Any) -> None:
        if path.startswith("/api/"):
            options["headers"] = {"Authorization": f"Bearer {self.token}"}
        else:
            options |= {"cookies": self.cookies, "headers": {"X-CSRFToken": "x" * 32}}
        options |= {"timeout": TIMEOUT_S, "allow_redirects": False}
        began = time.monotonic()
        try:
            response = requests.request(method, self.url + path, **options)
            if login := response.cookies.get("sessionid"):
                self.cookies["sessionid"] = login
            error = "" if response.status_code == expected else str(response.status_code)
        except requests.RequestException as failure:
            error = type(failure).__name__
        self.answers.append(Answer(kind, path, time.monotonic() - began, error and f"{error} from {method} {path}"))


def make_visitors(count: int, urls: list[str]) -> list[Visitor]:
    root, password = TreeNode.objects.get(path="Lab"), make_password(PASSWORD)
    projects = list(TreeNode.objects.projects().order_by("pk"))
    visitors = []
    for number, role in enumerate(islice(cycle(ROLES), count)):
        rights = {"is_superuser": role == "admin", "is_operator": role == "operator"}
        user = User.objects.create(username=f"{role}-{number}", password=password, **rights)
        # The first projects are the busiest, and the last have hours to give.
        project = projects[-1] if role in ("admin", "owner") else projects[number % len(projects)]
        if not any(rights.values()):
            Membership.objects.create(user=user, node=root if role == "owner" else project, role=role)
        visitors.append(Visitor(user, role, project, projects[0], urls[number % len(urls)]))
    return visitors
