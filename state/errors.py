"""How a call on the store fails."""


class StoreError(Exception):
    """The store refused the call, or a part of it, as it does when it is full. The text is for operators."""


class StoreAwayError(StoreError):
    """No answer came that can be trusted, so the call may or may not have taken effect."""
