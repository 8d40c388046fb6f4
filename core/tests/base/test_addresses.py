"""Which addresses are loopback."""

import pytest

from toolhost.plumbing import is_loopback, is_loopback_url

OWN = ["localhost", "LocalHost", "127.0.0.1", "127.255.0.9", "::1", "0:0:0:0:0:0:0:1", "::ffff:127.0.0.1"]
OTHERS = [
    *("", "localhost.", "a.localhost", "localhost.example.com", "127.0.0.1.example.com", "localhoſt", " localhost"),
    *("127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "127.0.0.01", "127.0.0.256", "１２７.0.0.1"),
    *("0.0.0.0", "::", "10.0.0.1", "::ffff:10.0.0.1", "::127.0.0.1", "::1%eth0", "http://localhost"),
]


@pytest.mark.parametrize("host", OWN + OTHERS)
def test_a_host_is_loopback_only_if_every_resolver_agrees(host):
    assert is_loopback(host) is (host in OWN)


@pytest.mark.parametrize("host", OWN + OTHERS)
def test_a_url_is_judged_by_its_host(host):
    written = f"[{host}]" if ":" in host else host
    assert is_loopback_url(f"http://{written}:8000/v1") is (host in OWN)


@pytest.mark.parametrize(
    "url", ["HTTPS://localhost", "http://ann:p%40w@localhost/", "http://localhost?a=1", "http://localhost/@ann"]
)
def test_the_other_parts_of_a_plain_url_do_not_matter(url):
    assert is_loopback_url(url)


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost@example.com",
        "http://localhost:80@example.com",
        "http://example.com\\@localhost",
        "http://localhost\\@example.com",
        "http://a@example.com@localhost",
        "http://example.com#@localhost",
        "http://localhost#@example.com",
        "http://[::1].example.com",
        "http://a[::1]",
        "http://[127.0.0.1]",
        "http://local\thost",
        "http://localhost\n",
        "http://%6cocalhost",
        "postgresql://localhost/db?host=example.com",
        "localhost",
    ],
)
def test_a_url_that_could_be_read_otherwise_is_not_loopback(url):
    assert not is_loopback_url(url)
