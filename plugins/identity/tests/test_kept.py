"""How long the tokens of a call that waits are kept."""

import pytest

from toolhost_identity.upstream.kept import longest_wait

toolhost_approvals = pytest.importorskip("toolhost_approvals")


@pytest.mark.parametrize("queue", ["approvals", toolhost_approvals])
def test_tokens_outlast_a_request_however_the_queue_was_loaded(make_host, queue):
    assert longest_wait(make_host(plugin=queue, settings={"expire_after": 500_000})) == 1_000_000
