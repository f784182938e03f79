from django.urls import path

from assistant import views
from assistant.quoting.views import quote_page

urlpatterns = [
    path("ask/", views.ask, name="ask"),
    path("glossary/", views.glossary, name="glossary"),
    path("quote/", quote_page, name="quote"),
    path("jobs/<int:pk>/why/", views.why, name="why"),
]
