from django.urls import path

from signin import oidc, views

urlpatterns = [
    path("oidc/", oidc.start, name="oidc"),
    path("oidc/callback/", oidc.callback, name="oidc-callback"),
    path("groups/", views.rules, name="groups"),
    path("groups/<int:pk>/remove/", views.remove, name="remove-group-rule"),
]
