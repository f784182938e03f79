from django.urls import path

from demo import repack, views

urlpatterns = [
    path("", views.welcome, name="demo"),
    path("clusters/<int:pk>/submit/", views.submit, name="demo-submit"),
    path("clusters/<int:pk>/fail/", views.fail, name="demo-fail"),
    path("repack/", repack.stage, name="demo-repack"),
]
