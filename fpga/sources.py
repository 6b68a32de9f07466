"""Where the Verilog is."""

from pathlib import Path

RTL = Path(__file__).resolve().parent / "rtl"


def folders() -> list[Path]:
    """Each module is in a file of its name, so the tools find modules and includes by searching these."""
    return sorted({path.parent for path in RTL.rglob("*.v*")})


def module(name: str) -> Path:
    return next(RTL.rglob(f"{name}.v"))
