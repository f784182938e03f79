from django.urls import include, path

from portal import urls

urlpatterns = [path("demo/", include("demo.urls")), *urls.urlpatterns]
