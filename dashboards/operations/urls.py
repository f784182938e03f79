from django.urls import path

from dashboards.operations import views

urlpatterns = [
    path("", views.cockpit, name="operations-home"),
    path("dash/", views.dash, name="operations-dash"),
    path("dash/<path:path>", views.dash),
    path("<slug:view>/", views.cockpit, name="operations"),
]
