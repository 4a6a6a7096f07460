"""What the service answers when it does not fulfil a request."""


class ApiError(Exception):
    """A refusal or failure, which becomes a reply with this HTTP status and stable code."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def not_found(what: str, advice: str) -> ApiError:
    return ApiError(404, "not_found", f"There is no {what}. {advice}")
