"""What ctxkit raises, and what it warns of."""


class Error(Exception):
    """The base of ctxkit's exceptions."""


class InvalidBody(Error, ValueError):
    """A body, a message or a usage cannot be read. The text names the place."""


class InvalidSetting(Error, ValueError):
    """An option cannot work. The text names it."""


class CannotFit(Error):
    """The request is too large, and nothing more may be removed. The text names the largest part."""


class ContextWarning(UserWarning):
    """Something went wrong that did not stop the work, such as an exception in a summarizer."""
