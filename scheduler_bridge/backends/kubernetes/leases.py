"""The two leases. Their times are the API server's, so that no two machines' clocks need agree."""

from datetime import UTC, datetime

from scheduler_bridge.backends.kubernetes.api import MERGE, Api
from scheduler_bridge.backends.kubernetes.names import PRICES, Json


def seconds_left(lease: Json | None, now_s: float) -> float:
    spec = (lease or {}).get("spec") or {}
    if not spec.get("renewTime"):
        return 0
    return max(0, datetime.fromisoformat(spec["renewTime"]).timestamp() + spec.get("leaseDurationSeconds", 0) - now_s)


def renew(api: Api, path: str, holder: str, seconds: int, annotations: dict[str, str] | None = None) -> None:
    now = datetime.fromtimestamp(api.now_s, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now}
    api.call("PATCH", path, {"metadata": {"annotations": annotations or {}}, "spec": spec}, MERGE)


def annotate(api: Api, path: str, annotations: dict[str, str]) -> None:
    api.call("PATCH", path, {"metadata": {"annotations": annotations}}, MERGE)


def give_up(api: Api, path: str) -> Json:
    spec = {"holderIdentity": None, "leaseDurationSeconds": None, "renewTime": None}
    return api.call("PATCH", path, {"metadata": {"annotations": {PRICES: None}}, "spec": spec}, MERGE)
