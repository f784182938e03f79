"""Writes to a repack's reservation, and to the jobs that it sends there."""

from collections.abc import Sequence

from scheduler_bridge.backends.slurm.programs import Programs, plain
from scheduler_bridge.backends.slurm.reading.command_reader import CommandReader
from scheduler_bridge.backends.slurm.writing.job_writes import address
from scheduler_bridge.backends.slurm.writing.write import Declined, FreshView, View, Write, discard, include

# Jobs in it may run past its end, jobs that are there already run on, and none is held when it goes.
FLAGS = "FLEX,IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END"


class RepackWrite(Write):
    @property
    def name(self) -> str:
        return plain(f"{self.connection.qos_prefix}-repack")

    def reserved_until_s(self) -> int | None:
        made = CommandReader(self.connection).reservations().get(self.name)
        return made.end_s if made else None

    def is_in_reservation(self) -> bool:
        options = ["--all", "--local", "--noheader", "--array", "--format=%i %v"]
        return f"{self.change.job_id} {self.name}" in Programs(self.connection).read("squeue", *options).splitlines()


class HoldNodes(RepackWrite):
    def shows(self, view: View) -> bool:
        return self.reserved_until_s() == self.data["until_s"]

    def prepare(self, view: FreshView) -> Sequence[str]:
        if self.data["obstacle"]:
            raise Declined(self.data["obstacle"])
        exists = self.reserved_until_s() is not None
        if exists and not self.notes.repack_nodes:
            raise Declined("Someone else has made a reservation of that name.")
        nodes, users = (",".join(map(plain, self.data[key])) for key in ("nodes", "users"))
        what = [f"ReservationName={self.name}", f"EndTime=uts{int(self.data['until_s'])}", f"Nodes={nodes}"]
        self.notes.repack_nodes, self.notes.repack_until_s = self.data["nodes"], 0
        if exists:
            return ["scontrol", "update", *what, f"Users={users}"]
        return ["scontrol", "create", "reservation", *what, f"Users={users}", "StartTime=now", f"Flags={FLAGS}"]

    def confirmed(self) -> None:
        self.notes.repack_until_s = self.data["until_s"]


class FreeNodes(RepackWrite):
    def shows(self, view: View) -> bool:
        return self.reserved_until_s() is None

    def prepare(self, view: FreshView) -> Sequence[str]:
        return ["scontrol", "delete", f"ReservationName={self.name}"]

    def confirmed(self) -> None:
        self.notes.repack_nodes, self.notes.repack_until_s = [], 0


class TieJob(RepackWrite):
    def shows(self, view: View) -> bool:
        job = view.jobs.get(self.change.job_id)
        return job is not None and sorted(job.required_nodes) == self.data["nodes"]

    def is_moot(self, view: View) -> bool:
        job = view.jobs.get(self.change.job_id)
        return job is None or not job.waits

    def prepare(self, view: FreshView) -> Sequence[str]:
        job, nodes = view.jobs[self.change.job_id], ",".join(map(plain, self.data["nodes"]))
        include(self.notes.tied, job.id)
        return ["scontrol", "update", f"JobId={address(job)}", f"Reservation={self.name}", f"ReqNodeList={nodes}"]


class UntieJob(RepackWrite):
    def shows(self, view: View) -> bool:
        job = view.jobs.get(self.change.job_id)
        if job and job.waits and not job.required_nodes and not self.is_in_reservation():
            discard(self.notes.tied, job.id)
            return True
        return job is None or not (job.waits or self.is_in_reservation())

    def prepare(self, view: FreshView) -> Sequence[str]:
        job = view.jobs[self.change.job_id]
        return ["scontrol", "update", f"JobId={address(job)}", "Reservation=", *(["ReqNodeList="] if job.waits else [])]
