from django.core.files.uploadedfile import SimpleUploadedFile

from portal.api_urls import router

ALDER, BIRCH = "Lab/Vision/alder", "Lab/Speech/birch"
JOB_COLUMNS = "job,account,gpus,submit,start,end,user,name,node"
MOVE = {"source": ALDER, "target": BIRCH, "period": "2026Q4", "gpu_hours": 100, "reason": "Deadline"}


def list_routes():
    """Read from the router, so that a new list is tested without being named."""
    return [prefix for prefix, viewset, _ in router.registry if hasattr(viewset, "list")]


def file(*lines, name="file.csv", encoding="utf-8"):
    return SimpleUploadedFile(name, "\n".join(lines).encode(encoding))
