from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from people.access import user_of
from people.notices import mark_read


def notices(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    if request.method == "POST":
        newest = request.POST.get("newest", "")  # So that a notice which came after the page stays unread.
        mark_read(user, up_to_id=int(newest) if newest.isdecimal() and len(newest) < 19 else 0)
        return redirect("notices")
    page = Paginator(user.notices.all(), 50).get_page(request.GET.get("page"))
    return render(request, "people/notices.html", {"page": page, "newest": user.notices.filter(read_at=None).first()})
