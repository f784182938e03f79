"""Checks a password against an LDAP directory. Needs the extra `ldap`."""

import logging
from contextlib import suppress
from typing import Any

from django.conf import settings

from common.errors import Unavailable
from signin.admission import Person

logger = logging.getLogger(__name__)
TIMEOUT_S = 10
GROUPS_OF = "(|(member=%s)(uniqueMember=%s)(memberUid=%s))"


def look_up(username: str, password: str) -> Person | None:
    """None if the name or the password is wrong. The password must not be empty: LDAP takes that as anonymous."""
    try:
        import ldap
    except ImportError:
        raise Unavailable("GPUFOLIO_LDAP_URL is set, but gpufolio's extra `ldap` is not installed.") from None
    connection = None
    try:
        connection = ldap.initialize(settings.LDAP_URL)
        for option, value in (
            (ldap.OPT_NETWORK_TIMEOUT, TIMEOUT_S),
            (ldap.OPT_TIMEOUT, TIMEOUT_S),
            (ldap.OPT_REFERRALS, 0),
        ):
            connection.set_option(option, value)
        if settings.LDAP_START_TLS and settings.LDAP_URL.startswith("ldap://"):
            connection.start_tls_s()
        connection.simple_bind_s(settings.LDAP_BIND_DN, settings.LDAP_BIND_PASSWORD)
        return _person(connection, username.strip(), password)
    except ldap.LDAPError as error:
        logger.error("The directory failed: %s", error)
        raise Unavailable("The directory cannot be asked now. Try again, or tell an admin.") from None
    finally:
        if connection is not None:
            with suppress(ldap.LDAPError):
                connection.unbind_s()


def _person(connection: Any, username: str, password: str) -> Person | None:
    import ldap
    from ldap.filter import filter_format

    def search(query: str, values: list[str], wanted: list[str]) -> list[tuple[str, dict[str, str]]]:
        found = connection.search_s(settings.LDAP_BASE_DN, ldap.SCOPE_SUBTREE, filter_format(query, values), wanted)
        return [(dn, {k.lower(): v[0].decode(errors="replace") for k, v in entry.items()}) for dn, entry in found if dn]

    attribute = settings.LDAP_USERNAME_ATTRIBUTE.lower()
    matches = search(f"({attribute}=%s)", [username], [attribute, "cn", "mail", "entryUUID"])
    if len(matches) != 1:
        return None
    [(dn, entry)] = matches
    groups = search(GROUPS_OF, [dn, dn, entry[attribute]], ["cn"])
    try:
        connection.simple_bind_s(dn, password)
    except ldap.INVALID_CREDENTIALS:
        return None
    return Person(
        provider="ldap",
        subject=entry.get("entryuuid", dn.lower()),
        username=entry[attribute],
        full_name=entry.get("cn", ""),
        email=entry.get("mail", ""),
        groups=[group["cn"] for _, group in groups if "cn" in group],
    )
