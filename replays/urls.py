from django.urls import path

from replays import views
from replays.buy_or_rent import views as hardware

urlpatterns = [
    path("", views.replays, name="replays"),
    path("<int:pk>/", views.replay, name="replay"),
    path("<int:like>/again/", views.replays, name="replay-again"),
    path("<int:pk>/cancel/", views.cancel, name="cancel-replay"),
    path("hardware/", hardware.comparisons, name="hardware-comparisons"),
    path("hardware/<int:pk>/", hardware.comparison, name="hardware-comparison"),
    path("hardware/<int:like>/again/", hardware.comparisons, name="hardware-comparison-again"),
    path("hardware/<int:pk>/cancel/", hardware.cancel, name="cancel-hardware-comparison"),
]
