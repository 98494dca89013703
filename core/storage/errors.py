"""Translation of disk and bucket failures to errors with stable codes."""

import errno
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from obstore.exceptions import BaseError as ObstoreError

from topicd.models.errors import UnavailableError

STORAGE_UNAVAILABLE = "storage_unavailable"

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# obstore reports the cause only in its message.
_DISK_FULL_TEXT = re.compile(rf"os error ({'|'.join(map(str, DISK_FULL_ERRNOS))})\)|Insufficient Storage|QuotaExceeded")

log = logging.getLogger(__name__)


@contextmanager
def translate_disk_full_errors() -> Iterator[None]:
    """Raise `storage_full` if the block runs out of space. Other errors propagate."""
    try:
        yield
    except (OSError, ObstoreError) as error:
        if getattr(error, "errno", None) in DISK_FULL_ERRNOS or _DISK_FULL_TEXT.search(str(error)):
            detail = "The store or the temporary directory is full. Free some space, and try again."
            raise UnavailableError("storage_full", detail) from error
        raise


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Raise `storage_full` or `storage_unavailable` if the block's use of the store fails."""
    try:
        with translate_disk_full_errors():
            yield
    except (OSError, ObstoreError) as error:
        # The message contains keys and addresses, but never document text, so it is safe to log.
        log.warning("The store failed: %s", str(error).partition("\n")[0])
        raise UnavailableError(
            STORAGE_UNAVAILABLE,
            "The store of corpora and models cannot be used. Try again shortly, or check TOPICD_STORAGE_URL, "
            "its credentials and its permissions.",
        ) from error
