import pytest
from django.test import Client

from people.models import User
from people.onboarding import first_admin_link

pytestmark = pytest.mark.django_db
FORM = {"username": "first", "password": "plum-tractor-9", "again": "plum-tractor-9"}


def test_the_link_makes_an_admin_and_signs_them_in(client):
    assert client.post(first_admin_link(), FORM).status_code == 302
    assert client.get("/users/").status_code == 200
    assert Client().login(username="first", password=FORM["password"])
    assert first_admin_link() is None


def test_the_link_works_once_even_if_the_admin_goes(client):
    link = first_admin_link()
    client.post(link, FORM)
    assert "already has an admin" in Client().post(link, FORM | {"username": "second"}).text
    User.objects.update(is_active=False)
    assert Client().post(link, FORM | {"username": "second"}).status_code == 400
    assert User.objects.count() == 1
    assert Client().post(first_admin_link(), FORM | {"username": "second"}).status_code == 302


def test_a_cut_or_expired_link_is_refused(client, settings):
    link = first_admin_link()
    assert client.post(link[:-3] + "/", FORM).status_code == 400
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert client.post(link, FORM).status_code == 400
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"password": "password", "again": "password"}, "too common"),
        ({"again": "something else"}, "passwords differ"),
        ({"username": "two words"}, "valid username"),
    ],
)
def test_a_fault_in_the_form_leaves_the_link_usable(client, change, words):
    link = first_admin_link()
    assert words in client.post(link, FORM | change).text
    assert not User.objects.exists()
    assert client.post(link, FORM).status_code == 302


def test_the_login_page_says_where_the_link_is_without_giving_it(client):
    page = client.get("/login/").text
    assert "gpufolio serve" in page
    assert "/setup/" not in page
    User.objects.create_superuser("admin")
    assert "gpufolio serve" not in client.get("/login/").text
