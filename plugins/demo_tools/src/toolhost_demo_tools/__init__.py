"""Simulated weather and email, and a calculator. Their schemas are written by hand."""

from typing import Any

from toolhost import Tool, hookimpl
from toolhost_demo_tools.calculator import calculate
from toolhost_demo_tools.mail import send_email
from toolhost_demo_tools.weather import get_weather

__all__ = ["calculate", "get_weather", "send_email"]


@hookimpl
def toolhost_register_tools() -> list[Tool[..., Any]]:
    """Offer the three tools."""
    return [get_weather, send_email, calculate]
