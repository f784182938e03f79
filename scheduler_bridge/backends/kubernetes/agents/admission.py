"""The webhook's answer to one request. It never refuses anything."""

import base64
import json
import logging
import time
from collections.abc import Iterator
from typing import NamedTuple

from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.agents.warnings import warnings_for
from scheduler_bridge.backends.kubernetes.gates import is_gated
from scheduler_bridge.backends.kubernetes.names import Json, annotations_of, labels_of
from scheduler_bridge.backends.kubernetes.operators import is_launcher
from scheduler_bridge.backends.kubernetes.price_board import PriceBoard
from scheduler_bridge.backends.kubernetes.reading.devices import gpus_in, requests_of

logger = logging.getLogger(__name__)
DEFAULT_GRACE_S = 30  # What Kubernetes fills in for a pod that names none.
FIRST_REASON = "gpufolio has not looked at it yet."


class GatingRules(NamedTuple):
    """What the bridge's lease says, while it is fresh."""

    grace_s: int
    resources: tuple[str, ...] = ()


def review(asked: Json, gating: GatingRules | None, board: PriceBoard | None = None) -> Json:
    response: Json = {"uid": asked["request"]["uid"], "allowed": True}
    try:
        if patch := list(_patch(asked["request"], gating)):
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        resources = gating.resources if gating else ()
        if board and (warnings := list(warnings_for(asked["request"], board, resources, int(time.time())))):
            response["warnings"] = warnings
    except Exception:
        logger.exception("A request was let through unread")
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _patch(request: Json, gating: GatingRules | None) -> Iterator[Json]:
    item, kind = request["object"], request["kind"]["kind"]
    is_pod = kind == "Pod"
    spec = item["spec"] if is_pod else item["spec"]["template"]["spec"] if kind == "Job" else {}
    # Only the bridge can tell what a claim is for, and it lifts the gate if that is no GPU.
    may_want_gpus = gpus_in(requests_of(spec), gating.resources if gating else ()) or spec.get("resourceClaims")
    if spec and not (may_want_gpus or is_launcher(labels_of(item))):  # An operator's object always gets its user.
        return
    annotations = {key: text for key, text in annotations_of(item).items() if key != names.USER}
    user = request["userInfo"]["username"]
    if not any(owner.get("controller") for owner in item["metadata"].get("ownerReferences") or ()):
        annotations[names.USER] = user
    if is_pod and gating and not spec.get("nodeName"):  # A pod that names its node cannot have a gate.
        annotations[names.WAITING] = FIRST_REASON
        yield _put("/metadata/labels", labels_of(item) | {names.GATED: "true"})
        if not is_gated(item):
            yield _put("/spec/schedulingGates", [*(spec.get("schedulingGates") or ()), {"name": names.GATE}])
        if may_want_gpus and spec.get("terminationGracePeriodSeconds") == DEFAULT_GRACE_S < gating.grace_s:
            # The pods of a suspended Job get only their own grace period, so it must be set on them now.
            yield _put("/spec/terminationGracePeriodSeconds", gating.grace_s)
    if annotations != annotations_of(item):
        yield _put("/metadata/annotations", annotations)


def _put(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}
