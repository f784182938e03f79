from django.urls import include, path, re_path

from demo.views import no_real_clusters
from portal import urls

urlpatterns = [re_path("^clusters/connect/", no_real_clusters), path("demo/", include("demo.urls")), *urls.urlpatterns]
