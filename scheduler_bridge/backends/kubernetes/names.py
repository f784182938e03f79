"""The labels, annotations and paths that gpufolio uses. deploy/kubernetes/ and the manual repeat some."""

from typing import Any

Json = dict[str, Any]

PREFIX = "gpufolio/"
GATE = "gpufolio/budget"

# An admin sets these.
OPT_IN = "gpufolio/enforce"  # Label of a namespace.
ALLOWED_PROJECTS = "gpufolio/projects"  # Annotation of a namespace.
MODEL, POOL, DOMAIN = "gpufolio/model", "gpufolio/pool", "gpufolio/domain"  # Labels of a node.
UNITS_PER_CARD = "gpufolio/units-per-card"  # Label of a node.
SICK = "gpufolio/sick"  # Annotation of a node.
PROJECT = "gpufolio/project"  # Annotation of a queue, or a user's label of a pod or Job.

# Users set these, on a pod or its Job, PyTorchJob or the like.
GROUP = "gpufolio/group"  # A label. The rest are annotations.
GROUP_SIZE = "gpufolio/group-size"
INDEPENDENT = "gpufolio/independent"
MIN_RUNTIME = "gpufolio/min-runtime"
CLASS = "gpufolio/class"
UNFUNDED = "gpufolio/unfunded"
CHECKPOINTS = "gpufolio/checkpoints"
SAME_DOMAIN = "gpufolio/same-domain"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"  # A label.

# gpufolio sets these. Users can edit their own pods, so no charge depends on any.
GATED = "gpufolio/gated"  # Label of a pod, by which the watchdog finds it.
SUSPENDED = "gpufolio/suspended"  # Label of a Job or the like that is to be resumed.
USER = "gpufolio/user"
WAITING = "gpufolio/waiting"
FUNDING = "gpufolio/funding"
STOPPED = "gpufolio/stopped"
WARNING = "gpufolio/warning"
CORDONED, UNSCHEDULABLE = "gpufolio/cordoned-cards", "gpufolio/made-unschedulable"
ORIGINAL = "gpufolio/original"  # What a queue's fields were before.
# On the bridge's lease, for the webhook.
GRACE, RESOURCES, PRICES = "gpufolio/grace-seconds", "gpufolio/resources", "gpufolio/prices"

PODS, JOBS, NODES = "/api/v1/pods", "/apis/batch/v1/jobs", "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/gpufolio/leases"
BRIDGE_LEASE, WATCHDOG_LEASE = f"{LEASES}/bridge", f"{LEASES}/watchdog"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/gpufolio"
GATE_GUARD = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/gpufolio"


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def labels_of(item: Json) -> dict[str, str]:
    return item.get("metadata", {}).get("labels") or {}


def annotations_of(item: Json) -> dict[str, str]:
    return item.get("metadata", {}).get("annotations") or {}
