from django.urls import path

from assistant import views

urlpatterns = [
    path("ask/", views.ask, name="ask"),
    path("jobs/<int:pk>/why/", views.why, name="why"),
]
