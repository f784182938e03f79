from django.urls import path

from scheduler_bridge.backends.slurm.setup import views

urlpatterns = [
    path("connect/", views.connect_page, name="connect"),
    path("<int:pk>/doctor/", views.doctor_page, name="doctor"),
    path("<int:pk>/proposal/", views.proposal_page, name="slurm-proposal"),
]
