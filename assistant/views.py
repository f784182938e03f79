from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from assistant.answer import ITEM
from assistant.asker import Asker
from assistant.conversation import reply
from assistant.explaining.explanation import Explanation, NotWaiting
from assistant.glossary import entries
from assistant.understanding import context
from common.errors import Refused
from people.access import user_of


def why(request: HttpRequest, pk: int) -> HttpResponse:
    asker = Asker(user_of(request))
    job = get_object_or_404(asker.jobs(), pk=pk)
    try:
        values = {"explanation": Explanation(asker, job, remedies="remedies" in request.GET), "refusal": ""}
    except NotWaiting:
        return redirect(job)
    except Refused as error:
        values = {"explanation": Explanation(asker, job), "refusal": error}
    return render(request, "assistant/why.html", {"job": job, **values})


def ask(request: HttpRequest) -> HttpResponse:
    """A whole page, or with `panel` only the exchange, which the chat panel adds to those before."""
    query, asker = request.GET, Asker(user_of(request))
    question, page = query.get("question", ""), query.get("page", "")
    before = context.parsed(query["context"]) if query.get("context") else context.of_page(asker, page)
    values: dict[str, object] = {"question": question, "context": context.written(before)}
    if question:
        try:
            said = reply(asker, question, before)
        except Refused as error:
            values["error"] = error
        else:
            runs = groupby(said.answer.lines, lambda line: line.startswith(ITEM))
            blocks = [(is_list, [line.removeprefix(ITEM) for line in lines]) for is_list, lines in runs]
            values |= {"reply": said, "blocks": blocks, "context": said.context}
    return render(request, "assistant/exchange.html" if "panel" in query else "assistant/ask.html", values)


def glossary(request: HttpRequest) -> HttpResponse:
    return render(request, "assistant/glossary.html", {"entries": entries().values()})
