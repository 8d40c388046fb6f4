import pytest

from toolhost.testing import audit_lines, check_plugin


@pytest.fixture
def host(make_host):
    return make_host(plugin="order_lab")


def test_contract():
    check_plugin("order_lab")


def test_lookup(host):
    order = host.dispatch("lookup_order", {"order_id": "DEMO-1001"}).value
    assert (order["found"], order["status"], order["price"], order["currency"]) == (True, "shipped", 2490, "RUB")
    assert host.dispatch("lookup_order", {"order_id": "DEMO-1002"}).value["found"] is True
    assert host.dispatch("lookup_order", {"order_id": "DEMO-9"}).value["found"] is False


def test_the_total_comes_from_the_trusted_price(host):
    assert host.dispatch("calculate_order_total", {"order_id": "DEMO-1001", "quantity": 3}).value["total"] == 7470
    assert host.dispatch("calculate_order_total", {"order_id": "DEMO-9", "quantity": 3}).error.code == "tool_error"


@pytest.mark.parametrize(("quantity", "ok"), [(0, False), (1, True), (100, True), (101, False), (1.5, False)])
def test_quantity_is_from_1_to_100(host, quantity, ok):
    assert host.dispatch("calculate_order_total", {"order_id": "DEMO-1001", "quantity": quantity}).ok is ok


def test_a_shell_and_a_models_own_price_are_refused(host):
    host.dispatch("run_shell", {"command": "ls"})
    host.dispatch("calculate_order_total", {"order_id": "DEMO-1001", "quantity": 3, "price": 1})
    assert [line["status"] for line in audit_lines(host)] == ["unknown_tool", "invalid_arguments"]
