"""The `OTEL_*` variables, and a command that exports by them."""

import json
import os
import socket
from pathlib import Path

import pytest

from toolhost import ConfigError, Settings
from toolhost_telemetry.exporters import chosen_exporters

FAR = "https://collector.invalid"
TOOLS = """
    from toolhost import tool

    @tool(read_only=True)
    def ping() -> str:
        "Answer."
        return "pong"
"""


@pytest.fixture
def choose(monkeypatch):
    def choose(signal, explicit=True, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        return [exporter.name for exporter in chosen_exporters(signal, Settings(explicit=explicit))]

    return choose


@pytest.fixture
def call(cli, write):
    write("toolhost.toml", "[plugins.telemetry]\nenabled = true")
    write("tools.py", TOOLS)
    return lambda *words, **env: cli("--load", "tools.py", *(words or ["call", "ping"]), env=env)


@pytest.mark.parametrize(
    ("signal", "variables", "names"),
    [
        ("traces", {}, []),
        ("traces", {"EXPORTER_OTLP_ENDPOINT": FAR}, ["otlp_proto_http"]),
        ("metrics", {"EXPORTER_OTLP_TRACES_ENDPOINT": FAR}, []),
        ("traces", {"EXPORTER_OTLP_ENDPOINT": FAR, "TRACES_EXPORTER": "none"}, []),
        ("metrics", {"METRICS_EXPORTER": "Prometheus, otlp,otlp"}, ["prometheus", "otlp_proto_http"]),
    ],
)
def test_the_variables_choose(choose, signal, variables, names):
    assert choose(signal, **variables) == names


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TRACES_EXPORTER": "jager"}, "names jager"),
        ({"TRACES_EXPORTER": "prometheus"}, "only metrics"),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "http/json"}, "must be http/protobuf or grpc"),
    ],
)
def test_a_wrong_choice_names_its_cause(choose, variables, message):
    with pytest.raises(ConfigError, match=message):
        choose("traces", **variables)


def test_a_missing_exporter_gives_its_install_command(choose, monkeypatch):
    from importlib.metadata import EntryPoints

    monkeypatch.setattr("toolhost_telemetry.exporters.entry_points", lambda group: EntryPoints())
    with pytest.raises(ConfigError, match=r"toolhost plugins install 'telemetry\[prometheus\]'"):
        choose("metrics", METRICS_EXPORTER="prometheus")


@pytest.mark.parametrize(
    "variables",
    [
        {"EXPORTER_OTLP_ENDPOINT": FAR},
        {"EXPORTER_OTLP_ENDPOINT": "http://localhost", "EXPORTER_OTLP_METRICS_ENDPOINT": "http://localhost@x.invalid"},
        {"EXPORTER_OTLP_ENDPOINT": "http://[::1].example.invalid"},
        {"METRICS_EXPORTER": "prometheus", "EXPORTER_PROMETHEUS_HOST": "0.0.0.0"},
    ],
)
def test_a_file_that_was_only_found_sends_nothing_beyond_loopback(choose, variables):
    with pytest.raises(ConfigError, match="beyond loopback, and this file was only found"):
        choose("metrics", explicit=False, **variables)


def test_a_file_that_was_only_found_may_use_loopback(choose):
    variables = {"METRICS_EXPORTER": "otlp,prometheus,console", "EXPORTER_OTLP_ENDPOINT": "http://[::1]:4318"}
    assert len(choose("metrics", explicit=False, **variables)) == 3


def test_a_command_exports_before_it_exits_and_keeps_standard_output_clean(call):
    done = call(OTEL_TRACES_EXPORTER="console", OTEL_METRICS_EXPORTER="prometheus", OTEL_SERVICE_NAME="desk")
    span = json.loads(done.stderr)
    assert done.stdout == '"pong"\n'
    assert span["resource"]["attributes"]["service.name"] == "desk"
    assert span["context"]["trace_id"] == "0x" + json.loads(Path("tool_calls.log").read_text())["trace_id"]


def test_a_collector_that_never_answers_holds_up_neither_the_call_nor_the_exit(call):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        # The fixture gives up long before this timeout does.
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = call(OTEL_EXPORTER_OTLP_ENDPOINT=address, OTEL_EXPORTER_OTLP_TIMEOUT="600")
    assert done.stdout == '"pong"\n'
    assert done.returncode == 0


def test_doctor_checks_the_variables(call):
    assert "names jager" in call("doctor", OTEL_TRACES_EXPORTER="jager").stdout


@pytest.fixture(autouse=True)
def no_variables_of_the_users(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
