from django.urls import path

from scheduler_bridge.backends.kubernetes.setup import views as kubernetes
from scheduler_bridge.backends.setup import views
from scheduler_bridge.backends.slurm.setup import views as slurm

urlpatterns = [
    path("connect/", slurm.connect_slurm, name="connect"),
    path("connect/kubernetes/", kubernetes.connect_kubernetes, name="connect-kubernetes"),
    path("<int:pk>/doctor/", views.doctor_page, name="doctor"),
    path("<int:pk>/proposal/", views.proposal_page, name="cluster-proposal"),
]
