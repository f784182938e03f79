"""The routes behind `gpufolio login` and `gpufolio logout`."""

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.fields import Input
from common.api.views import ViewSet
from common.errors import Refused
from people.login_codes import begin_login, collect_token
from people.models import Token
from people.tokens import revoke_token
from people.tokens_api import TokenSerializer

POLL_S = 2


class LoginInput(Input):
    machine = serializers.RegexField(r"^[!-~]{1,60}\Z", help_text="Its host name, which the approver is shown.")


class BegunLogin(serializers.Serializer):
    code = serializers.CharField(help_text="For the user to enter at `page`, within ten minutes.")
    page = serializers.CharField()
    secret = serializers.CharField(help_text="Send it to `login/token/` every `interval` seconds.")
    interval = serializers.IntegerField()


class LoginSecret(Input):
    secret = serializers.CharField(max_length=100)


class GrantedLogin(serializers.Serializer):
    token = serializers.CharField(allow_null=True, help_text="Null until the code is approved.")
    username = serializers.CharField(allow_null=True)


class LoginViewSet(ViewSet):
    authentication_classes = []
    permission_classes = [permissions.AllowAny]
    throttle_classes = []  # It counts by user, so all who have yet to sign in would share one allowance.

    @extend_schema(request=LoginInput, responses=BegunLogin)
    def begin(self, request: Request) -> Response:
        """Ask for a code, which a signed-in user then approves."""
        waiting, secret = begin_login(**self.read(LoginInput), address=request.META.get("REMOTE_ADDR", "")[:64])
        return Response({"code": str(waiting), "page": reverse("approve-login"), "secret": secret, "interval": POLL_S})

    @extend_schema(request=LoginSecret, responses=GrantedLogin)
    def token(self, request: Request) -> Response:
        """Fetch the token of an approved code. It can only read, and is given once."""
        user, token = collect_token(self.read(LoginSecret)["secret"]) or (None, None)
        return Response({"token": token, "username": user and user.username}, headers={"Cache-Control": "no-store"})


class LogoutViewSet(ViewSet):
    serializer_class = TokenSerializer
    takes_read_tokens = True

    @extend_schema(request=None)
    def logout(self, request: Request) -> Response:
        """Revoke the token that this request carries."""
        if not isinstance(request.auth, Token):
            raise Refused("This request carries no token.")
        revoke_token(actor=self.user, token=request.auth)
        return self.answer(request.auth)
