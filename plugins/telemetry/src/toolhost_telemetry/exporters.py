"""Which exporters the standard `OTEL_*` variables choose."""

import os
import sys
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from toolhost import Settings
from toolhost.plumbing import install_command, is_loopback, is_loopback_url

_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_PACKAGES = {
    "otlp_proto_http": "telemetry[otlp]",
    "otlp_proto_grpc": "opentelemetry-exporter-otlp-proto-grpc",
    "prometheus": "telemetry[prometheus]",
}


def chosen_exporters(signal: str, settings: Settings) -> list[EntryPoint]:
    """Find the exporters of "traces" or "metrics". With none named, an OTLP endpoint chooses OTLP."""
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    listed = os.environ.get(variable) or ("otlp" if _otlp_setting(signal, "ENDPOINT") else "none")
    names = dict.fromkeys(name.strip().lower() for name in listed.split(","))
    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    chosen = []
    for name in names:
        if name in ("none", ""):
            continue
        if name == "otlp":
            name = _otlp_exporter(signal, settings)
        if name not in installed.names:
            raise settings.error(_missing(name, signal, variable))
        if not _stays_here(name, signal):
            settings.require_named(f"{signal} would go beyond loopback")
        chosen.append(installed[name])
    return chosen


def exporter_options(name: str, signal: str) -> dict[str, Any]:
    """Give an exporter's arguments. Left to itself, OTLP would take a proxy even to a collector on loopback."""
    if name == "console":
        return {"out": sys.stderr}  # Standard output may be an MCP client's.
    if name == "otlp_proto_grpc" and _stays_here(name, signal):
        return {"channel_options": (("grpc.enable_http_proxy", 0),)}
    if name == "otlp_proto_http" and _stays_here(name, signal):
        import requests

        session = requests.Session()
        session.trust_env = False
        return {"session": session}
    return {}


def _otlp_setting(signal: str, name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def _otlp_exporter(signal: str, settings: Settings) -> str:
    protocol = _otlp_setting(signal, "PROTOCOL") or "http/protobuf"
    if protocol not in _OTLP:
        raise settings.error(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(_OTLP)}; got {protocol}")
    return _OTLP[protocol]


def _missing(name: str, signal: str, variable: str) -> str:
    if name == "prometheus" and signal == "traces":
        return f"{variable} can't be prometheus, which takes only metrics; set OTEL_METRICS_EXPORTER instead"
    if name in _PACKAGES:
        return f"exporting {signal} needs another package; run: {install_command(_PACKAGES[name])}"
    usual = "otlp, console or none" if signal == "traces" else "otlp, prometheus, console or none"
    return f"{variable} names {name}, which no installed package provides; use {usual}"


def _stays_here(name: str, signal: str) -> bool:
    if name == "prometheus":
        return is_loopback(os.environ.get("OTEL_EXPORTER_PROMETHEUS_HOST", "localhost"))
    if name in _OTLP.values():
        endpoint = _otlp_setting(signal, "ENDPOINT") or "localhost"
        return is_loopback_url(endpoint if "://" in endpoint else f"http://{endpoint}")  # gRPC needs no scheme.
    return name == "console"
