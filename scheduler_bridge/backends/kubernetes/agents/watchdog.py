"""Lifts the gates, and resumes the Jobs that gpufolio suspended, while the bridge's lease has lapsed."""

import logging
import socket
import time
from collections.abc import Callable

from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.kubernetes import gates, leases, names
from scheduler_bridge.backends.kubernetes.api import STRATEGIC, Api, Refusal
from scheduler_bridge.backends.kubernetes.names import Json

logger = logging.getLogger(__name__)
OWN_LEASE_S, RENEW_S = 60, 15
# The bridge could not renew its lease while the API server was away either, so it gets this long to come back.
AFTER_OUTAGE_S = 45


class Watchdog:
    def __init__(self) -> None:
        self._renew_at = self._patient_until = 0.0
        self._was_cut_off = False

    def step(self, api: Api) -> None:
        try:
            lease = api.find(names.BRIDGE_LEASE)
        except BackendUnavailable:
            self._was_cut_off = True
            raise
        if self._was_cut_off:
            duration_s = ((lease or {}).get("spec") or {}).get("leaseDurationSeconds", 0)
            self._was_cut_off, self._patient_until = False, time.monotonic() + min(AFTER_OUTAGE_S, duration_s)
        if not leases.seconds_left(lease, api.now_s) and time.monotonic() >= self._patient_until:
            _patch_all(api, names.JOBS, names.SUSPENDED, names.job_path, gates.resuming, "Resumed the Job")
            _patch_all(api, names.PODS, names.GATED, names.pod_path, gates.lifting, "Lifted the gate of")
        if time.monotonic() >= self._renew_at:
            leases.renew(api, names.WATCHDOG_LEASE, socket.gethostname(), OWN_LEASE_S)
            self._renew_at = time.monotonic() + RENEW_S


def _patch_all(
    api: Api, listing: str, label: str, path_of: Callable[[str, str], str], patch_for: Callable[[str], Json], done: str
) -> None:
    def identify(item: Json) -> tuple[str, ...]:
        return tuple(item["metadata"][key] for key in ("creationTimestamp", "namespace", "name", "uid"))

    # Oldest first, which also keeps the pods of one Job together.
    for _, namespace, name, uid in sorted(api.listing(listing, identify, labelSelector=label)[0]):
        try:
            api.call("PATCH", path_of(namespace, name), patch_for(uid), STRATEGIC)
            logger.warning("The bridge's lease has lapsed. %s %s/%s", done, namespace, name)
        except Refusal as refusal:
            if refusal.is_general:
                raise
            logger.warning("%s/%s was left as it is. %s", namespace, name, refusal)
