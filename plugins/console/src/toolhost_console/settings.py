"""The `[plugins.console]` table."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

Ability = Literal["connect", "look", "approve", "run"]
"""Each includes those before it. `connect` opens only a person's own connections."""


class TokenSettings(BaseModel):
    """What one token may do, and the `other_names` that its holder has at the provider at which callers sign in."""

    can: Ability = "run"
    other_names: list[str] | None = None


class AuthSettings(BaseModel):
    """The OpenID provider at which people sign in, and the groups that may `look`, `approve` and `run`."""

    issuer: str
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1, repr=False)
    scopes: list[str] = ["openid", "email", "profile"]
    caller_claim: str | None = Field(default=None, min_length=1)
    groups_claim: str | None = Field(default=None, min_length=1)
    look: list[str] = []
    approve: list[str] = []
    run: list[str] = []

    @model_validator(mode="after")
    def _lets_somebody_in(self) -> Self:
        if not (self.look or self.approve or self.run):
            raise ValueError('name the groups that may look, approve or run, as in approve = ["finance"]')
        return self


class ConsoleSettings(BaseModel):
    """`tokens` limits tokens by name, `allowed_hosts` are more names of the console, and `logs` are more to read."""

    tokens: dict[str, TokenSettings] = {}
    auth: AuthSettings | None = None
    allowed_hosts: list[str] = []
    logs: list[Annotated[str, Field(min_length=1)]] = []
    store: str | None = Field(default=None, repr=False)
