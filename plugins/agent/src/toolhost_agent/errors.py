"""How a run can fail."""

from toolhost import ToolhostError
from toolhost_agent.run import Run

# With these codes the model had its turn, and gave no answer. Any other is the fault of a server or of the user.
NO_ANSWER = ("step_limit", "call_as_text", "empty_reply", "cut_off", "refused", "unfinished", "context_overflow")


class AgentError(ToolhostError):
    """There is no answer. The message says what to do, `code` is for programs, and `run` has the transcript so far."""

    def __init__(self, message: str, code: str = "model_error") -> None:
        super().__init__(message)
        self.code = code
        self.run: Run | None = None


class ApprovalPending(AgentError):
    """The run waits for a person, and is saved. Once they have decided on `run.tickets`, resume it by `run.id`."""

    exit_status = 3
    run: Run

    def __init__(self, message: str, code: str = "approval_pending") -> None:
        super().__init__(message, code)
