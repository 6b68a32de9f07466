"""What the pages of studies that search say of their method."""


def method(*, simulated: bool) -> str:
    checks = "verified and simulated" if simulated else "verified, but not simulated"
    return f"Each plan was found by search, and {checks}. A longer search may do better. Nothing here was measured."
