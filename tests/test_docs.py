"""The manual's commands and code run, and it leaves nothing out. test_packaging follows the tutorial."""

import json
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import click
import pytest

import toolhost
from toolhost import formats, schema, testing
from toolhost._base.errors import EXIT_STATUS
from toolhost._cli.root import cli
from toolhost._config.keys import ConfigKeys, LintKeys
from toolhost._plugins.hooks import HOOKS
from toolhost._tools.call import OWN_FIELDS
from toolhost_agent.settings import AgentSettings
from toolhost_approvals.settings import ApprovalSettings
from toolhost_console.settings import AuthSettings as ConsoleAuthSettings
from toolhost_console.settings import ConsoleSettings
from toolhost_devkit.lint import RULES
from toolhost_identity.settings import CredentialSettings, IdentitySettings
from toolhost_mcp_bridge.settings import AuthSettings, BridgeSettings, OAuthSettings, ServerSettings
from toolhost_openapi.settings import ApiSettings, OpenApiSettings
from toolhost_overrides.settings import Override
from toolhost_policy.settings import LimitSettings, PolicySettings, RedactSettings, RuleSettings
from toolhost_shop_analytics import ShopSettings
from toolhost_store.settings import StoreSettings
from toolhost_telemetry.settings import TelemetrySettings
from toolhost_tool_search.settings import SearchSettings

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("plugins/*/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "api.md")
RUNNABLE = [
    "formats",
    "schemas",
    "python",
    "configuration",
    "command-line",
    "hooks",
    "designing-tools",
    "log",
    "plumbing",
    "tools",
]


@pytest.mark.parametrize(
    "page",
    ["README.md", "plugins/mcp_bridge/serving.md", *(f"docs/{name}.md" for name in RUNNABLE)]
    + [
        f"plugins/{name}/README.md"
        for name in (
            "agent",
            "approvals",
            "demo_tools",
            "identity",
            "mcp_bridge",
            "openapi",
            "order_lab",
            "overrides",
            "policy",
            "shop_analytics",
            "store",
            "telemetry",
            "tool_search",
        )
    ],
)
def test_a_pages_commands_and_code_run(follow, start_in_forks, page):
    Path("plugins").symlink_to(ROOT / "plugins")
    assert follow(ROOT / page) > 0


@pytest.mark.parametrize("page", ["plugins/frameworks/README.md", "docs/shipping-an-agent.md"])
def test_the_frameworks_examples_run(follow, monkeypatch, page):
    pytest.importorskip("langchain", reason="needs the frameworks: uv sync --group frameworks")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    assert follow(ROOT / page) > 0


def test_the_documented_loop_runs_on_the_official_sdk(monkeypatch, capsys):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
            call = {"id": "1", "function": {"name": "lookup_order", "arguments": '{"order_id": "DEMO-1001"}'}}
            message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/providers.md").read_text(encoding="utf-8"), re.S)[1], {})
        server.shutdown()
    assert "shipped" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/hooks.md", [*HOOKS, *testing.__all__]),
        ("docs/python.md", EXIT_STATUS),
        ("docs/configuration.md", [*ConfigKeys.model_fields, *LintKeys.model_fields]),
        ("docs/designing-tools.md", RULES),
        ("docs/log.md", OWN_FIELDS),
        ("docs/providers.md", formats.FORMATS),
        ("docs/formats.md", formats.__all__),
        ("docs/schemas.md", schema.__all__),
        ("plugins/agent/README.md", AgentSettings.model_fields),
        ("plugins/approvals/README.md", ApprovalSettings.model_fields),
        ("plugins/console/README.md", [*ConsoleSettings.model_fields, *ConsoleAuthSettings.model_fields, "can"]),
        ("plugins/identity/README.md", [*IdentitySettings.model_fields, *CredentialSettings.model_fields]),
        ("plugins/mcp_bridge/README.md", [*ServerSettings.model_fields, *OAuthSettings.model_fields]),
        ("plugins/mcp_bridge/serving.md", [*BridgeSettings.model_fields, *AuthSettings.model_fields]),
        ("plugins/openapi/README.md", [*OpenApiSettings.model_fields, *ApiSettings.model_fields]),
        ("plugins/overrides/README.md", Override.model_fields),
        ("plugins/policy/README.md", [*PolicySettings.model_fields, *RuleSettings.model_fields]),
        ("plugins/policy/README.md", [*LimitSettings.model_fields, *RedactSettings.model_fields]),
        ("plugins/shop_analytics/README.md", ShopSettings.model_fields),
        ("plugins/store/README.md", StoreSettings.model_fields),
        ("plugins/telemetry/README.md", TelemetrySettings.model_fields),
        ("plugins/tool_search/README.md", SearchSettings.model_fields),
    ],
)
def test_every_hook_code_key_and_rule_is_documented(page, names):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert [name for name in names if not re.search(f"`{name}[`(]", text)] == []


def test_every_command_option_and_public_name_is_documented():
    def words(command, path, context):
        yield path
        yield from (max(parameter.opts, key=len) for parameter in command.params if isinstance(parameter, click.Option))
        for name in command.list_commands(context) if isinstance(command, click.Group) else ():
            yield from words(command.get_command(context, name), f"{path} {name}", context)

    wanted = [*words(cli, "toolhost", click.Context(cli)), *toolhost.__all__]
    assert "toolhost mcp trust" in wanted
    assert [word for word in wanted if word not in MANUAL] == []


def test_the_api_page_is_what_the_docstrings_say():
    made = runpy.run_path(str(ROOT / "docs/make_api_page.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == made, "run: uv run python docs/make_api_page.py"
    assert [name for name in toolhost.__all__ if f"### {name}\n" not in made] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or f"# {anchor}\n".replace("-", " ") in path.read_text(encoding="utf-8").lower(), (
                page,
                anchor,
            )


def test_the_shipped_eval_cases_are_sound_and_in_both_languages():
    from toolhost_agent.evals import read_cases

    with toolhost.Host.from_plugins() as host:
        files = [read_cases([file], host) for file in ROOT.glob("plugins/*/evals.jsonl")]
        assert {case.tool for cases in files for case in cases} >= set(host.tools)
    assert len(files) == 3
    assert sum(map(len, files)) >= 24
    assert all({case.question.isascii() for case in cases} == {True, False} for cases in files)
