"""Gives a checkpoint's new files the owner and the permissions of those that they replace."""

import contextlib
import errno
import os
from collections.abc import Iterable
from typing import NamedTuple

_ACL = "system.posix_acl_access"


class Access(NamedTuple):
    owner: int
    group: int
    mode: int
    acl: bytes | None


def access_of(path: str) -> Access:
    status = os.stat(path)
    try:
        acl = os.getxattr(path, _ACL)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        acl = None
    return Access(status.st_uid, status.st_gid, status.st_mode & 0o777, acl)


def common_access(paths: Iterable[str]) -> Access | None:
    """Returns the first file's, less what another denies. Files that are absent do not count."""
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            found.append(access_of(path))
    if not found:
        return None
    common = found[0]
    for other in found:
        if (other.group, other.acl) == (common.group, common.acl):
            common = common._replace(mode=common.mode & (other.mode | 0o700))
        else:
            common = _for_any_group(common, other)
    return common


def _for_any_group(access: Access, other: Access) -> Access:
    """Returns what lets in nobody whom either shuts out, whatever the groups are."""
    both = access.mode & other.mode
    everyone = 0 if access.acl or other.acl else both & (both >> 3) & 0o7
    return access._replace(mode=access.mode & 0o700 | everyone * 0o11, acl=None)


def grant(path: str, wanted: Access) -> None:
    """Raises OSError if the file system refuses, and the file is then no more open than it was."""
    now = access_of(path)
    if now.owner != wanted.owner:
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.chown(path, wanted.owner, -1)
    if now.group != wanted.group:
        try:
            os.chown(path, -1, wanted.group)
        except OSError:
            wanted = _for_any_group(wanted, wanted)
    if wanted.acl is not None:
        os.setxattr(path, _ACL, wanted.acl)
    elif now.acl is not None:
        os.removexattr(path, _ACL)  # It came from the folder.
    if now.mode != wanted.mode or now.acl != wanted.acl:
        os.chmod(path, wanted.mode)
