from django.urls import path

from scheduler_bridge.repacks import views

urlpatterns = [
    path("clusters/<int:pk>/repacks/", views.repack_list, name="repacks"),
    path("clusters/<int:pk>/repacks/new/", views.for_spec, name="repack-for-spec"),
    path("jobs/<int:pk>/repack/", views.for_job, name="repack-for-job"),
    path("repacks/<int:pk>/", views.repack_page, name="repack"),
    path("repacks/<int:pk>/decide/", views.decide, name="repack-decide"),
]
