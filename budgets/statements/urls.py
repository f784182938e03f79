from django.urls import path

from budgets.statements import views

urlpatterns = [
    path("", views.index, name="statements"),
    path("unfunded/", views.unfunded, name="unfunded-billing"),
    path("<str:period>/", views.statement, name="statement"),
    path("<str:period>/issue/", views.issue, name="issue-statement"),
]
