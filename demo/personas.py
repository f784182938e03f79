"""The eyes through which a visitor can look, by username."""

from typing import NamedTuple


class Persona(NamedTuple):
    label: str
    sees: str


PERSONAS = {
    "leadership": Persona("Leadership", "The whole portfolio: fund projects, and move time to where it does most."),
    "team-lead": Persona("Project lead", "One project's burn-down, members and proposal. Ask for more time."),
    "researcher": Persona("Researcher", "A member of that project. Submit a job, and ask why it waits."),
    "viewer": Persona("Viewer", "Every budget, report and cost, with no right to change them."),
    "operator": Persona("Operator", "Every cluster's nodes and queue. Fail a node, and see its jobs refunded."),
    "admin": Persona("Admin", "All of that, with people, rates, imports and each cluster's mode."),
}
