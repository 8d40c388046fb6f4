"""The tools that the stored calls were made to."""

from decimal import Decimal
from pathlib import Path

from pydantic import SecretStr

from toolhost import Call, Inject, ToolError, tool


@tool
def refund(amount: Decimal, call: Inject[Call], order: str = "A1", pin: SecretStr | None = None) -> str:
    """Pay an order back."""
    with Path("refunds.txt").open("a") as ledger:
        print(amount, file=ledger)
    if order == "lost":
        raise ToolError("the bank did not answer", outcome_unknown=True)
    return f"Refunded {amount} to {call.caller}"


@tool
def credit(amount: int) -> str:
    """Add to a balance."""
    with Path("refunds.txt").open("a") as ledger:
        print(amount, file=ledger)
    return f"Credited {amount}"
