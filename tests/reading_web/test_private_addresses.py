"""Where a fetch may go. The resolver and the transport are fakes, so nothing here connects anywhere."""

import httpx2
import pytest
from support.website import results_of

from lodger import UsageError
from lodger.extensions import Permissions, Web
from lodger.testing import call

PUBLIC, OTHER_PUBLIC, PUBLIC_6 = "11.0.0.1", "11.0.0.2", "2a00::1"
PRIVATE = """
    127.0.0.1 127.8.9.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1 198.18.0.1 192.0.0.100
    224.0.0.1 255.255.255.255 ::1 :: fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a9fe:707 ::127.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001:0:4136:e378:8000:63bf:80ff:fffe
""".split()  # noqa: SIM905


class Transport:
    def __init__(self):
        self.requests, self.redirects, self.down = [], {}, set()

    async def answer(self, request):
        self.requests.append(request)
        if request.url.host in self.down:
            raise httpx2.ConnectError("refused")
        if location := self.redirects.get(request.url.path):
            return httpx2.Response(302, headers={"location": location})
        return httpx2.Response(200, text="Reached.")

    @property
    def reached(self):
        return [request.url.host for request in self.requests]


@pytest.fixture(autouse=True)
def transport(monkeypatch, resolver):
    resolver.names |= {"site.test": [PUBLIC], "other.test": [OTHER_PUBLIC], "inner.test": ["10.0.0.5"]}
    fake = Transport()
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", lambda _, request: fake.answer(request))
    return fake


async def fetch(url, *others, **options):
    (result,) = await results_of([Web(**options), *others], call("web_fetch", url=url))
    return result


@pytest.mark.parametrize("address", PRIVATE)
async def test_a_private_address_is_refused_as_written_as_resolved_and_after_a_redirect(address, resolver, transport):
    literal = f"http://[{address}]/" if ":" in address else f"http://{address}/"
    resolver.names["trap.test"] = [address]
    transport.redirects = {"/a": literal, "/b": "http://trap.test/"}
    calls = [call("web_fetch", url=url) for url in (literal, "trap.test", "site.test/a", "site.test/b")]
    results = await results_of([Web()], calls)
    assert ["is not a public address" in result.text for result in results] == [True] * 4
    assert transport.reached == [PUBLIC, PUBLIC]


@pytest.mark.parametrize(
    "url",
    [
        *(f"http://{host}/" for host in ("127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0x7f.1", "0", "%31.test")),
        *(
            "http://①②⑦。0。0。1/",
            "http://[fe80::1%25eth0]/",
            "http://site.test\\@inner.test/",
            "http://a:b@site.test/",
        ),
        *("file:///etc/hostname", "ftp://site.test/", "data:text/plain,a", "http://", "", "http://site.test:99999/"),
        *("http://site.test/a\r\nHost: inner.test", "http://site.test:0/", f"http://site.test/{'a' * 9000}"),
    ],
    ids=lambda url: url[:40],
)
async def test_an_odd_url_is_not_even_looked_up(url, resolver, transport):
    result = await fetch(url)
    assert result.is_error and ("URL" in result.text or "Only http" in result.text)
    assert not resolver.asked and not transport.requests


@pytest.mark.parametrize("location", ["file:///etc/hostname", "http://127.1/", "http://[", "//a:b@other.test/"])
async def test_nor_is_it_after_a_redirect(location, transport):
    transport.redirects = {"/": location}
    result = await fetch("site.test/")
    assert "It redirects to" in result.text and result.is_error and result.outside
    assert transport.reached == [PUBLIC]


async def test_the_connection_goes_to_the_address_that_was_checked(resolver, transport):
    answers = iter([[PUBLIC], ["127.0.0.1"]])
    resolver.names["site.test"] = lambda: next(answers)
    transport.redirects = {"/": "/again"}
    assert "is not a public address" in (await fetch("https://Site.test.:8443/")).text
    (request,) = transport.requests
    assert str(request.url) == f"https://{PUBLIC}:8443/"
    assert (request.headers["host"], request.extensions["sni_hostname"]) == ("site.test:8443", "site.test")


async def test_of_several_addresses_only_the_public_ones_are_tried(resolver, transport):
    resolver.names["site.test"] = ["10.0.0.5", PUBLIC_6, "::1", f"64:ff9b::{PUBLIC}"]
    transport.down = {PUBLIC_6}
    assert "Reached." in (await fetch("site.test")).text
    assert transport.reached == [PUBLIC_6, "64:ff9b::b00:1"]


@pytest.mark.parametrize(
    ("entry", "is_allowed"),
    [(each, True) for each in ("inner.test", "Inner.Test.:8080", "*.test", "10.0.0.5", "10.0.0.5:8080", "10.0.0.0/8")]
    + [(each, False) for each in ("inner.test:80", "test", "*.inner.test", "10.0.1.0/24", "[::1]:8080", "fd00::/8")],
)
async def test_the_owner_allows_names_addresses_networks_and_ports(entry, is_allowed, transport):
    await fetch("http://inner.test:8080/", allow_private=[entry])
    assert transport.reached == ["10.0.0.5"] * is_allowed


async def test_the_refusal_names_the_entry_that_allows_it(transport):
    entry = (await fetch("http://[::1]:3000/")).text.split('"')[1]
    assert "Reached." in (await fetch("http://[::1]:3000/", allow_private=[entry])).text


async def test_an_allowed_host_can_not_redirect_to_its_neighbour(transport):
    transport.redirects = {"/": "http://10.0.0.6/x"}
    assert (await fetch("inner.test/", allow_private=["inner.test"])).is_error
    assert transport.reached == ["10.0.0.5"]


@pytest.mark.parametrize("entries", ["localhost", True, ["http://localhost"], ["10.0.0.0/40"], ["*"], [""], [None]])
def test_a_bad_entry_is_refused_at_once(entries):
    with pytest.raises(UsageError, match="allow_private takes"):
        Web(allow_private=entries)


@pytest.mark.parametrize("rule", ["domain(other.test)", "domain(other.test:443)", "domain(*.test)"])
@pytest.mark.parametrize("url", ["https://OTHER.test./x", "site.test/"])
async def test_a_denied_domain_is_not_reached_by_any_way(rule, url, resolver, transport):
    transport.redirects = {"/": "https://other.test./x"}
    assert f"rule {rule} forbids it" in (await fetch(url, Permissions(deny=[rule]))).text
    assert "other.test" not in resolver.asked


async def test_a_rule_holds_for_a_name_in_another_script(resolver):
    result = await fetch("https://bücher.test/", Permissions(deny=["domain(xn--bcher-kva.test)"]))
    assert "forbids it" in result.text and not resolver.asked


async def test_a_redirect_does_not_get_round_a_rule_that_asks(transport):
    transport.redirects = {"/": "https://other.test/x"}
    calls = call("web_fetch", url="site.test/"), call("web_fetch", url="https://other.test/x")
    stopped, approved = await results_of([Web(), Permissions(ask=["domain(other.test)"])], *calls)
    assert stopped.is_error and "https://other.test/x" in stopped.text
    assert "Reached." in approved.text and transport.reached == [PUBLIC, OTHER_PUBLIC]


async def test_a_loop_of_redirects_ends(transport):
    transport.redirects = {"/": "/"}
    assert "more than 10 times" in (await fetch("site.test/")).text


@pytest.mark.parametrize("host", ["inner.test", "10.0.0.5", "mixed.test", "wiki", "db.internal", "localhost"])
async def test_the_users_proxy_is_not_asked_for_a_private_host(host, monkeypatch, resolver, transport):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test:3128")
    resolver.names |= {"mixed.test": [PUBLIC, "10.0.0.5"], "localhost": ["127.0.0.1"]}
    assert "is not a public address" in (await fetch(host)).text
    assert not transport.requests


async def test_the_default_search_service_is_duckduckgo(transport):
    await results_of([Web()], call("web_search", query="a"))
    assert [str(request.url) for request in transport.requests] == ["https://html.duckduckgo.com/html/"]
