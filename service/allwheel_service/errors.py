"""What the service answers when it does not fulfil a request."""


class ApiError(Exception):
    """Becomes a reply with this HTTP status."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def not_found(what: str, advice: str) -> ApiError:
    return ApiError(404, "not_found", f"There is no {what}. {advice}")


def row_id(text: str) -> int:
    """The number that an id stands for, or one that no row has."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
