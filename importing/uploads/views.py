from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from budgets.quarters import Quarter
from common.forms import form_page, posted
from importing.models import KEPT_S, Import, Upload
from importing.uploads import changes
from importing.uploads.forms import OptionsForm, UploadForm
from people.access import user_of
from scheduler_bridge.models import Cluster
from tabular.limits import FAULTS_KEPT

LISTED_IMPORTS = 100


def import_page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    initial = {name: request.GET[name] for name in ("kind", "cluster") if name in request.GET}

    def perform(form: UploadForm) -> str:
        file = form.cleaned_data.pop("file")
        return changes.receive(actor=user, file=file, options=form.cleaned_data).get_absolute_url()

    uploads = Upload.objects.visible_to(user).select_related("task").defer("task__result")
    return form_page(
        request,
        UploadForm(request, posted(request), request.FILES or None, initial=initial),
        perform,
        template="uploads/import.html",
        clusters=Cluster.objects.all(),
        uploads=[upload for upload in uploads if upload.stage != "imported"],
        past=Import.objects.select_related("actor").defer("detail")[:LISTED_IMPORTS],
        limit=settings.MAX_UPLOAD_BYTES,
        kept_s=KEPT_S,
        quarter=Quarter.current(),
    )


def upload_page(request: HttpRequest, key: UUID) -> HttpResponse:
    """Progress, the preview, the faults or the result. A POST checks the same file with other options."""
    upload = _own_upload(request, key)

    def perform(form: OptionsForm) -> str:
        changes.preview_again(actor=user_of(request), upload=upload, options=form.cleaned_data)
        return upload.get_absolute_url()

    return form_page(
        request,
        OptionsForm(request, posted(request), initial=upload.options),
        perform,
        template="uploads/upload.html",
        clusters=Cluster.objects.all(),
        upload=upload,
        more_faults=len(upload.faults) >= FAULTS_KEPT,
    )


@require_POST
def confirm(request: HttpRequest, key: UUID) -> HttpResponse:
    upload = _own_upload(request, key)
    changes.confirm(actor=user_of(request), upload=upload)
    return redirect(upload)


@require_POST
def discard(request: HttpRequest, key: UUID) -> HttpResponse:
    changes.discard(_own_upload(request, key))
    return redirect("import")


def _own_upload(request: HttpRequest, key: UUID) -> Upload:
    return get_object_or_404(Upload.objects.visible_to(user_of(request)).select_related("task"), pk=key)
