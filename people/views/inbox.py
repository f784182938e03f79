from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from people.access import user_of
from people.inbox import awaiting
from people.notices import mark_read


def inbox(request: HttpRequest) -> HttpResponse:
    """What awaits the user's decision, and below it their notices."""
    user = user_of(request)
    if request.method == "POST":
        newest = request.POST.get("newest", "")  # So that a notice which came after the page stays unread.
        mark_read(user, up_to_id=int(newest) if newest.isdecimal() and len(newest) < 19 else 0)
        return redirect(request.path)
    page = Paginator(user.notices.all(), 50).get_page(request.GET.get("page"))
    context = {"items": awaiting(user), "page": page, "newest": user.notices.filter(read_at=None).first()}
    return render(request, "people/inbox.html", context)
