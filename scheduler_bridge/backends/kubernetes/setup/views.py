from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from common.errors import Conflict, NotAllowed
from common.forms import form_page, posted
from people.access import require_admin, user_of
from scheduler_bridge.backends.kubernetes.connection import Connection
from scheduler_bridge.backends.kubernetes.setup.connecting import connect
from scheduler_bridge.models import Cluster

MANAGERS = [("auto", "Find out"), ("none", "None: gpufolio gates pods"), ("kueue", "Kueue"), ("kai", "KAI")]


class ConnectForm(forms.Form):
    """A kubeconfig can name a program to run, so the page offers only files that were put on the server for it."""

    name = forms.CharField(max_length=100, help_text="What the portal calls the cluster.")
    kubeconfig = forms.ChoiceField(help_text="The portal stores its path, and never its token.")
    manager = forms.ChoiceField(label="Queue manager", choices=MANAGERS, initial="auto", widget=forms.RadioSelect)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.folder = settings.HOME / "kubeconfigs"
        self.found = sorted(file.name for file in self.folder.glob("[!.]*") if file.is_file())
        self.fields["kubeconfig"].choices = [(name, name) for name in self.found]  # type: ignore[attr-defined]


def connect_page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_admin(user, "connect a cluster")
    if settings.DEMO:  # Anyone can be its admin.
        raise NotAllowed("The demo connects to no real cluster.")

    def perform(form: ConnectForm) -> str:
        name, file, manager = (form.cleaned_data[key] for key in ("name", "kubeconfig", "manager"))
        if Cluster.objects.filter(name__iexact=name).exclude(backend="").exists():
            raise Conflict(f"{name} is connected already. Change how with `gpufolio connect`.", field="name")
        connection = Connection(kubeconfig=str(form.folder.absolute() / file), manager=manager)
        cluster, _ = connect(actor=user, name=name, connection=connection)
        messages.success(request, f"{cluster} is connected, in observe mode. Nothing is written to it.")
        return reverse("cluster-proposal", args=[cluster.pk])

    return form_page(request, ConnectForm(posted(request)), perform, template="kubernetes/connect.html")
