"""Lets the API take `Authorization: Bearer TOKEN`."""

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from people.models import Token, User
from people.tokens import digest_of


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        token = Token.objects.filter(digest=digest_of(secret.strip())).select_related("user").first()
        if token and token.state == Token.State.LAPSED:
            raise exceptions.AuthenticationFailed("This token has lapsed. Sign in to the portal, and it works again.")
        if token is None or token.state != Token.State.WORKING:
            raise exceptions.AuthenticationFailed("This token is unknown, expired or revoked.")
        is_open_to_readers = getattr(request.parser_context["view"], "takes_read_tokens", False)
        if token.scope == Token.Scope.READ and not (request.method in permissions.SAFE_METHODS or is_open_to_readers):
            raise exceptions.PermissionDenied("This token can only read. Make one that can write.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
