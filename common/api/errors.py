"""Gives every error of the API one shape: a code for scripts, a sentence for people, and the field at fault."""

from dataclasses import asdict
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import Http404
from rest_framework.exceptions import APIException, NotFound, ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from common.busy import Busy, is_busy
from common.errors import Refused
from tabular import BadFile


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    if is_busy(exception):
        exception = Busy()
    if isinstance(exception, Refused):
        return _error(exception.status, exception.code, str(exception), exception.field)
    if isinstance(exception, BadFile):
        detail = f"{exception.faults[0].describe(exception.name)} Nothing was imported."
        return _error(400, "bad_file", detail, "file", faults=[asdict(fault) for fault in exception.faults])
    if isinstance(exception, ValidationError):
        by_field = exception.detail if isinstance(exception.detail, dict) else {"non_field_errors": exception.detail}
        problems = {str(name): _sentences(detail) for name, detail in by_field.items()}
        detail = " ".join(f"{name}: {text}".removeprefix("non_field_errors: ") for name, text in problems.items())
        problems.pop("non_field_errors", None)
        return _error(400, "invalid", detail, next(iter(problems), None), fields=problems)
    if isinstance(exception, RequestDataTooBig):
        return _error(413, "too_large", "The request's body is too large.")
    if isinstance(exception, Http404):
        exception = NotFound("There is nothing here, or it belongs to a project in which you have no role.")
    response = exception_handler(exception, context)
    if response is not None and isinstance(exception, APIException):
        response.data = {"code": exception.default_code, "detail": _sentences(exception.detail), "field": None}
    return response


def _error(status: int, code: str, detail: str, field: str | None = None, **more: Any) -> Response:
    return Response({"code": code, "detail": detail, "field": field, **more}, status=status)


def _sentences(detail: Any) -> str:
    if isinstance(detail, dict):
        detail = list(detail.values())
    return " ".join(map(_sentences, detail)) if isinstance(detail, list) else str(detail)
