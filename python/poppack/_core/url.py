"""URLs that come with their own credentials."""

import dataclasses
import errno
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NoReturn, TypeAlias

from .. import _native
from .._errors import ErrorCode, make_error


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Credentials:
    """What lets a client in. It shows nothing in its `repr`, and cannot be pickled.

    `headers` are for any URL, such as {"Authorization": "Bearer TOKEN"}. The keys are for s3://
    URLs; without them, those of the environment are used. `expires` is a datetime, or seconds as
    `time.time()` gives them. Leave it out if they hold until a server refuses them.
    """

    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    access_key_id: str = ""
    secret_access_key: str = ""
    session_token: str | None = None
    expires: datetime | float | None = None

    def __reduce__(self) -> NoReturn:
        raise TypeError("Credentials are secret, so they are not pickled; use a provider")


Provider: TypeAlias = Callable[[bool], Credentials]


class Url:
    """A URL with credentials, for wherever a URL is taken: a file to read or write, or `remote`.

    `credentials` is a `Credentials`, or a provider: a function that returns one. A provider is
    called for the first request, again before its answer expires, and once more when a server
    refuses that answer. Its argument is True in that last case. It may run on any thread.

    The credentials are sent only to this URL's scheme, host and port.
    """

    def __init__(self, url: str, credentials: Credentials | Provider) -> None:
        if not isinstance(url, str):
            raise TypeError(f"url is a str, not {type(url).__name__}")
        if not isinstance(credentials, Credentials) and not callable(credentials):
            raise TypeError("credentials is a poppack.Credentials, or a function that returns one")
        self.url = url
        self._credentials = credentials

    def __repr__(self) -> str:
        return f"<poppack.Url {_native.without_secrets(self.url)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Any other provider might carry its secret with it.
        is_plain = _native.without_secrets(self.url) == self.url
        if type(self._credentials) is not AwsCredentials or not is_plain:
            raise TypeError("a Url with credentials is not pickled; make it in each process")
        return Url, (self.url, self._credentials)

    def native_credentials(self, refused: bool) -> tuple[Any, ...]:
        """For the extension: the headers, the three keys, and when they expire."""
        given = self._credentials
        answer = given if isinstance(given, Credentials) else given(refused)
        # The extension's own errors would show a value of the wrong type.
        if not isinstance(answer, Credentials):
            raise TypeError(f"a provider returns Credentials, not {type(answer).__name__}")
        keys = answer.access_key_id, answer.secret_access_key, answer.session_token or ""
        if not all(
            isinstance(text, str) for text in (*answer.headers, *answer.headers.values(), *keys)
        ):
            raise TypeError("the keys and headers of Credentials must all be str")
        expires = (
            answer.expires.timestamp() if isinstance(answer.expires, datetime) else answer.expires
        )
        # The extension's clock ends in the year 2262.
        return dict(answer.headers), *keys, None if expires is None else min(max(0.0, expires), 7e9)


class PinnedUrl(Url):
    """For one upload, which replaces only the version that was read through this same object.

    If none was read, the upload replaces nothing. Otherwise it raises CONFLICT.
    """

    def __init__(self, place: str | Url) -> None:
        super().__init__(place.url if isinstance(place, Url) else place, Credentials())
        self.native_pin = _native.pin(place)


class AwsCredentials:
    """A provider that asks botocore, which must be installed.

    So it finds what the AWS CLI finds: variables, profiles, SSO, web identity, and container and
    instance roles. A pickle of it holds only the name of the profile.
    """

    def __init__(self, profile: str | None = None) -> None:
        self._profile = profile
        self._found: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return AwsCredentials, (self._profile,)

    def __call__(self, refused: bool = False) -> Credentials:
        import botocore.session

        found = None if refused else self._found
        found = self._found = (
            found or botocore.session.Session(profile=self._profile).get_credentials()
        )
        if found is None:
            raise make_error(ErrorCode.IO, "botocore finds no AWS credentials", errno.EACCES)
        keys = found.get_frozen_credentials()
        # botocore renews them ten minutes or more before they expire, if it is asked that often.
        return Credentials(
            access_key_id=keys.access_key,
            secret_access_key=keys.secret_key,
            session_token=keys.token,
            expires=time.time() + 120,
        )
