"""Drains sick nodes. The reason marks a drain as gpufolio's, and no other is ever lifted."""

from collections.abc import Sequence

from scheduler_bridge.backends.slurm.programs import plain
from scheduler_bridge.backends.slurm.reading.node_records import MARK, is_cordoned
from scheduler_bridge.backends.slurm.writing.write import Declined, FreshView, View, Write


class Drain(Write):
    def shows(self, view: View) -> bool:
        return any(node.name == self.data["node_id"] and is_cordoned(node) for node in view.nodes)

    def prepare(self, view: FreshView) -> Sequence[str]:
        if any(node.name == self.data["node_id"] and node.reason for node in view.nodes):
            raise Declined("Someone else has taken the node out of service.")
        return ["scontrol", "update", f"NodeName={plain(self.data['node_id'])}", "State=DRAIN", f"Reason={MARK} sick"]


class Undrain(Write):
    def shows(self, view: View) -> bool:
        return not any(node.name == self.data["node_id"] and is_cordoned(node) for node in view.nodes)

    def prepare(self, view: FreshView) -> Sequence[str]:
        return ["scontrol", "update", f"NodeName={plain(self.data['node_id'])}", "State=UNDRAIN"]
