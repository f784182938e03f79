from django.urls import path

from people.events import views

urlpatterns = [path("", views.webhooks, name="webhooks"), path("<int:pk>/", views.change, name="change-webhook")]
