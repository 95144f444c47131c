"""Reads a provider's refusal out of the exception that its SDK raised."""

from . import _native
from .errors import InvalidBody


def read(error: BaseException) -> tuple[int, str]:
    """The HTTP status and the response's body, or as much of them as the exception has."""
    codes = (getattr(error, name, None) for name in ("status_code", "code"))
    # An error in the middle of a stream has no status of its own.
    status = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), 400)
    body = getattr(error, "body", None) or getattr(error, "details", None)
    if not isinstance(body, dict):
        body = {"message": str(error)}
    try:
        # OpenAI's SDK takes the error out of its envelope.
        return status, _native.dumps(body if "error" in body else {"error": body}, "error")
    except InvalidBody:
        return status, _native.dumps({"error": {"message": str(error)}}, "error")
