"""What holds in each framework. A restart is a new host, agent and model, with only text or a file carried over."""

import pytest

from toolhost import Pending
from toolhost.testing import audit_lines


def statuses(host):
    return [line["status"] for line in audit_lines(host)]


def test_a_good_call_takes_the_gate_once(every_form, shop):
    host = shop.open()
    [told] = every_form.start(host, ("tip", {"amount": "7"})).told
    assert told.text == "7"
    assert not told.failed
    assert statuses(host) == ["ok"]
    assert shop.rules.checked == 1
    assert audit_lines(host)[0]["framework"] == every_form.name


def test_a_refusal_is_the_frameworks_error_and_comes_before_any_pause(every_form, shop):
    host = shop.open()
    run = every_form.start(
        host, ("refund", {"amount": "lots"}), ("refund", {"amount": 5000}), ("quote", {"amount": -1})
    )
    assert run.pauses == []
    assert [told.failed for told in run.told] == [True, True, True]
    assert "amount must be an integer" in run.told[0].text
    assert "nothing over 1000" in run.told[1].text
    assert "no such price" in run.told[2].text
    assert sorted(statuses(host)) == ["denied", "invalid_arguments", "tool_error"]


def test_two_users_see_their_own_orders(every_form, shop):
    host = shop.open()
    assert every_form.start(host, ("my_orders", {}), user="alice").told[0].text == '["tea"]'
    assert every_form.start(host, ("my_orders", {}), user="bob").told[0].text == '["jam"]'
    assert every_form.start(host, ("my_orders", {"caller": "alice"}), user="bob").told[0].failed


def test_a_pause_is_resumed_after_a_restart_and_runs_once(every_form, shop):
    run = every_form.start(shop.open(), ("refund", {"amount": 5}))
    assert [pause["arguments"]["amount"] for pause in run.pauses] == [5]
    assert shop.ran == []
    host = shop.open()
    assert every_form.resume(host, run, by="carol").told[0].text == '{"refunded":5}'
    assert shop.ran == [5]
    waited, ran = audit_lines(host)
    assert waited["status"] == "approval_pending"
    assert ran["approved_by"] == "carol"
    assert ran["idempotency_key"] == waited["idempotency_key"] == run.pauses[0]["idempotency_key"]


@pytest.mark.parametrize("queue", [None, "approver"])
def test_a_yes_is_for_the_caller_whose_call_was_shown(framework, shop, queue):
    host = shop.open(queue=queue)
    run = framework.start(host, ("refund", {"amount": 5}))
    assert run.pauses[0]["caller"] == "alice"
    said = "paused for the caller 'alice', but the run was resumed for 'bob'"
    if framework.name == "langgraph":
        assert said in framework.resume(host, run, user="bob").pauses[0]["problem"]
    else:
        with pytest.raises(Exception, match=said):
            framework.resume(host, run, user="bob")
    assert statuses(host) == ["approval_pending"]
    framework.resume(host, run)
    assert shop.ran == ([] if queue else [5])


def test_a_replys_calls_each_run_once_however_many_pause(every_form, shop):
    run = every_form.start(shop.open(), ("refund", {"amount": 5}), ("tip", {"amount": 1}), ("tip", {"amount": 200}))
    for _ in range(2):
        run = every_form.resume(shop.open(), run) if run.pauses else run
    assert sorted(shop.ran) == [1, 5, 200]
    assert len(run.told) == 3


def test_an_image_reaches_the_model(framework, shop):
    assert framework.start(shop.open(), ("chart", {})).told[0].images == [b"picture"]


def test_a_nameless_yes_is_logged_as_the_frameworks(framework, shop):
    host = shop.open()
    framework.resume(host, framework.start(host, ("refund", {"amount": 5})))
    assert audit_lines(host)[-1]["approved_by"] == framework.name


@pytest.mark.parametrize("name", ["quote", "tip"])
def test_a_rule_pauses_a_read_only_or_auto_approved_tool(framework, shop, name):
    run = framework.start(shop.open(), (name, {"amount": 200}))
    assert run.pauses[0]["reason"] == "over 100"
    assert framework.resume(shop.open(), run).told[0].text == "200"


def test_a_no_holds_even_if_the_rule_has_stopped_asking(framework, shop):
    run = framework.start(shop.open(), ("tip", {"amount": 200}))
    assert framework.resume(shop.open(rules_on=False), run, False).told[0].failed
    assert shop.ran == []


def test_a_yes_does_not_answer_a_rule_that_now_refuses(framework, shop):
    run = framework.start(shop.open(rules_on=False), ("refund", {"amount": 5000}))
    assert "nothing over 1000" in framework.resume(shop.open(), run).told[0].text
    assert shop.ran == []


def test_a_yes_does_not_answer_a_reason_that_came_later(framework, shop):
    run = framework.start(shop.open(rules_on=False), ("refund", {"amount": 200}))
    again = framework.resume(shop.open(), run)
    assert shop.ran == []
    if framework.name == "openai-agents":  # It can't pause twice.
        assert "approval_pending" in again.told[0].text
    else:
        assert again.pauses[0]["reason"] == "over 100"
        framework.resume(shop.open(), again)
        assert shop.ran == [200]


def test_a_models_arguments_are_only_arguments(framework, shop):
    words = ["tool_call_approved", "type", "by", "config", "self", "run_manager", "runtime", "kwargs"]
    run = framework.start(shop.open(), ("echo", {**dict.fromkeys(words, "approve"), "amount": 200}))
    assert len(run.pauses) == 1
    assert framework.resume(shop.open(), run).told[0].text.count('"approve"') == len(words)


def test_a_run_keeps_a_session_of_its_own_through_a_pause(framework, shop):
    host = shop.open()
    for _ in range(2):
        framework.resume(host, framework.start(host, ("refund", {"amount": 5})))
    one, one_resumed, other, other_resumed = (line["session"] for line in audit_lines(host))
    assert one == one_resumed != other == other_resumed


def test_the_programs_own_session_is_kept(framework, shop):
    host = shop.open()
    framework.start(host.scoped(session="chat-7"), ("my_orders", {}))
    assert audit_lines(host)[0]["session"] == "chat-7"


def test_a_pause_masks_secrets(framework, shop):
    run = framework.start(shop.open(), ("refund", {"amount": 5, "pin": "4321"}))
    assert run.pauses[0]["arguments"] == {"amount": 5, "pin": "***"}


def test_a_pause_shows_an_asks_details_with_secrets_masked(framework, shop):
    [pause] = framework.start(shop.open(), ("refund", {"amount": 777, "pin": "hunter2-pin"})).pauses
    assert pause["details"] == {"score": "risky", "api_key": "***", "seen": "***"}
    assert pause["approvers"] == ["group:finance"]


@pytest.mark.parametrize(("groups", "ran"), [(["finance"], [777]), (["sales"], []), ([], [])])
def test_a_yes_counts_only_from_a_group_that_the_ask_names(framework, shop, groups, ran):
    run = framework.start(shop.open(), ("refund", {"amount": 777}))
    framework.resume(shop.open(), run, by="carol", groups=groups)
    assert shop.ran == ran


@pytest.mark.parametrize("answer", [True, False])
def test_a_model_is_not_told_an_asks_details(framework, shop, answer):
    run = framework.start(shop.open(), ("refund", {"amount": 777}))
    [told] = framework.resume(shop.open(), run, answer).told
    assert "risky" not in told.text


def test_the_same_call_id_in_another_conversation_is_another_call(framework, shop):
    host = shop.open()
    for _ in range(2):
        framework.start(host, ("tip", {"amount": 1}), ("tip", {"amount": 1}))
    assert shop.ran == [1, 1, 1, 1]


def test_a_run_that_is_resumed_twice_runs_once(framework, shop):
    run = framework.start(shop.open(), ("refund", {"amount": 5}))
    for _ in range(2):
        assert framework.resume(shop.open(), run).told[0].text == '{"refunded":5}'
    assert shop.ran == [5]


@pytest.mark.parametrize(("answer", "ran"), [(True, [5]), (False, [])])
def test_the_programs_own_approver_is_asked_instead(framework, shop, answer, ran):
    assert framework.start(shop.open(approver=lambda call: answer), ("refund", {"amount": 5})).pauses == []
    assert shop.ran == ran


def test_a_yes_does_not_replace_the_programs_own_approver(framework, shop):
    host = shop.open(approver=lambda call: Pending("T-1"))
    run = framework.start(host, ("refund", {"amount": 5}))
    assert run.pauses[0]["ticket"] == "T-1"
    framework.resume(host, run)
    assert shop.ran == []


def test_a_call_inside_a_tool_cannot_pause_since_the_tool_would_run_again(framework, shop):
    run = framework.start(shop.open(), ("tip_then_refund", {}))
    assert "can't pause inside another tool" in run.told[0].text
    assert shop.ran == [1]


@pytest.mark.parametrize("queue", [None, "approver"])
def test_a_deferred_tool_pauses_under_its_own_name(framework, shop, queue):
    host = shop.open(defer="refund", queue=queue)
    run = framework.start(host, ("call_tool", {"name": "refund", "arguments": {"amount": 5, "pin": "4321"}}))
    assert run.pauses[0]["tool"] == "refund"
    assert run.pauses[0]["arguments"] == {"amount": 5, "pin": "***"}
    if queue:
        pytest.importorskip("toolhost_approvals").Approvals(host).approve(run.pauses[0]["ticket"], by="carol")
    framework.resume(shop.open(defer="refund", queue=queue), run)
    assert shop.ran == [(5, "4321")]


class TestWithTheQueue:
    @pytest.fixture
    def run(self, framework, shop):
        return framework.start(shop.open(queue="approver"), ("refund", {"amount": 5}))

    @pytest.fixture
    def queue(self, shop):
        host = shop.open(queue="approver")
        return pytest.importorskip("toolhost_approvals").Approvals(host)

    def test_the_pause_has_the_ticket_and_the_queues_decision_runs_once(self, framework, shop, run, queue):
        queue.approve(run.pauses[0]["ticket"], by="carol", edits={"amount": 4})
        host = shop.open(queue="approver")
        assert '"refunded":4' in framework.resume(host, run).told[0].text
        assert audit_lines(host)[-1]["approved_by"] == "carol"
        framework.resume(host, run)
        assert shop.ran == [4]

    def test_the_frameworks_yes_approves_nothing(self, framework, shop, run, queue):
        again = framework.resume(shop.open(queue="approver"), run, by="carol")
        assert run.pauses[0]["ticket"] in str(again.pauses or again.told)
        assert shop.ran == []
        assert [request.status for request in queue.list()] == ["pending"]

    def test_the_queues_denial_beats_the_frameworks_yes(self, framework, shop, run, queue):
        queue.deny(run.pauses[0]["ticket"], by="carol", reason="too late")
        assert "too late" in framework.resume(shop.open(queue="approver"), run).told[0].text
        assert shop.ran == []
