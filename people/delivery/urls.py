from django.urls import path

from people.delivery import views

urlpatterns = [path("", views.notice_settings, name="notice-settings")]
