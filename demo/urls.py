from django.urls import path

from demo import jobs, repack, views

urlpatterns = [
    path("", views.welcome, name="demo"),
    path("clusters/<int:pk>/submit/", views.submit, name="demo-submit"),
    path("clusters/<int:pk>/fail/", views.fail, name="demo-fail"),
    path("clusters/<int:pk>/search/", views.search_placement, name="demo-search"),
    path("jobs/<int:pk>/cancel/", jobs.cancel, name="demo-cancel"),
    path("jobs/<int:pk>/remedy/", jobs.follow_remedy, name="demo-remedy"),
    path("repack/", repack.stage, name="demo-repack"),
]
