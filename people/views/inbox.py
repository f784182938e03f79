from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from people.access import user_of
from people.inbox import awaiting


def inbox(request: HttpRequest) -> HttpResponse:
    return render(request, "people/inbox.html", {"items": awaiting(user_of(request))})
