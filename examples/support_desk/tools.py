"""The desk's two tools."""

from typing import Annotated, Any

from pydantic import Field

from toolhost import Call, Inject, ToolError, tool
from toolhost_store import Store


@tool(read_only=True)
def my_orders(call: Inject[Call], database: Inject[Store]) -> list[dict[str, Any]]:
    """List the customer's own orders, with the euros paid and refunded for each."""
    query = "SELECT id, item, paid, refunded FROM desk_orders WHERE customer = ? ORDER BY id"
    with database.reading() as transaction:
        rows = transaction.execute(query, [call.caller])
    return [dict(zip(("id", "item", "paid", "refunded"), row, strict=True)) for row in rows]


@tool(idempotent=True)
def refund(
    order_id: Annotated[int, Field(ge=1, le=10**9, description="The order's id.")],
    amount: Annotated[int, Field(ge=1, le=10**6, description="How much to pay back, in whole euros.")],
    call: Inject[Call],
    database: Inject[Store],
) -> dict[str, int]:
    """Pay back some or all of what the customer paid for one of their orders."""
    note = "INSERT INTO desk_refunds VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING key"
    pay = """UPDATE desk_orders SET refunded = refunded + ?
        WHERE id = ? AND customer = ? AND refunded + ? <= paid RETURNING id"""
    # The key is stored in the same transaction as the payment, so a call that died in here is safe to repeat.
    with database.writing(f"order {order_id}") as transaction:
        is_new = transaction.execute(note, [call.idempotency_key or call.id, order_id, amount])
        if is_new and not transaction.execute(pay, [amount, order_id, call.caller, amount]):
            raise ToolError(f"the customer has no order {order_id} with {amount} euros left to refund; see my_orders")
    return {"order_id": order_id, "refunded": amount}
