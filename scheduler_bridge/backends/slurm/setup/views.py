from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from common.errors import Conflict, NotAllowed
from common.forms import form_page, posted
from people.access import require_admin, user_of
from scheduler_bridge.backends.slurm.setup.connecting import connect
from scheduler_bridge.backends.slurm.setup.forms import ConnectForm
from scheduler_bridge.models import Cluster


def connect_page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_admin(user, "connect a cluster")
    if settings.DEMO:  # Anyone can be its admin.
        raise NotAllowed("The demo connects to no real cluster.")

    def perform(form: ConnectForm) -> str:
        name, days = form.cleaned_data["name"], form.cleaned_data["history_days"]
        if Cluster.objects.filter(name__iexact=name).exclude(backend="").exists():
            raise Conflict(f"{name} is connected already. Change how with `gpufolio connect`.", field="name")
        cluster, _ = connect(actor=user, name=name, connection=form.connection(), history_days=days)
        messages.success(request, f"{cluster} is connected, in observe mode. Nothing is written to it.")
        return reverse("cluster-proposal", args=[cluster.pk])

    return form_page(request, ConnectForm(posted(request)), perform, template="slurm/connect.html")
