from django.http import HttpResponseRedirect

from common.middleware import OutcomeMiddleware


def test_a_filter_that_was_emptied_stays_empty(rf):
    middleware = OutcomeMiddleware(lambda request: HttpResponseRedirect("/jobs/?user="))
    response = middleware(rf.post("/act/", {"came_from": "/jobs/?state=&user=ann&gpus=8"}))
    assert response["Location"] == "/jobs/?state=&gpus=8&user="
