from django.contrib.auth.views import LogoutView
from django.urls import path

from people.views import audit, inbox, login_codes, passwords, tokens, users

urlpatterns = [
    path("login/", passwords.SignIn.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("setup/<signature>/", passwords.setup, name="setup"),
    path("welcome/<int:user_id>/<signature>/", passwords.follow_link, name="set-password"),
    path("session/", passwords.session, name="session"),
    path("password/", passwords.change_password, name="password"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/revoke/", tokens.revoke, name="revoke-token"),
    path("device/", login_codes.approve, name="approve-login"),
    path("inbox/", inbox.inbox, name="inbox"),
    path("notices/", inbox.inbox, name="notices"),
    path("users/", users.users, name="users"),
    path("users/tokens/", tokens.everyones_tokens, name="everyones-tokens"),
    path("users/<int:pk>/", users.user, name="user"),
    path("users/<int:pk>/link/", users.new_link, name="password-link"),
    path("users/<int:pk>/revoke/", users.revoke, name="revoke-access"),
    path("audit/", audit.audit_trail, name="audit"),
]
