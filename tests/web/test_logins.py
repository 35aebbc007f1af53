"""Signing a browser in, and the files that need no login."""

from support.http_api import TOKEN, api_of, refusal


async def signed_in(api, token=TOKEN):
    browser = api.client()
    browser.headers["x-lodger-proof"] = (await browser.create("/api/login", token=token))["proof"]
    return browser


async def test_neither_half_of_a_login_counts_alone(lodger):
    async with api_of(lodger) as api:
        browser = await signed_in(api)
        assert (await browser.read("/api/me"))["role"] == "owner"
        for half in {"cookies": browser.cookies}, {"headers": browser.headers}:
            setattr(other := api.client(), *half.popitem())
            assert (await other.get("/api/me")).status_code == 401
        foreign = await browser.post("/api/sessions", headers={"origin": "http://127.0.0.1:1"})
        assert foreign.status_code == 403


async def test_a_login_ends_with_signing_out_or_with_its_token(lodger):
    async with api_of(lodger) as api:
        leaving, staying = await signed_in(api), await signed_in(api)
        cookies = dict(leaving.cookies)
        await leaving.delete("/api/login")
        leaving.cookies = cookies
        assert [(await each.get("/api/me")).status_code for each in (leaving, staying)] == [401, 200]
        secrets = lodger.home / ".env"
        secrets.write_text(secrets.read_text().replace(TOKEN, TOKEN[::-1]))
        assert (await api.client(TOKEN[::-1]).get("/api/me")).is_success
        assert (await staying.get("/api/me")).status_code == 401


async def test_a_members_login_is_a_members(lodger):
    async with api_of(lodger) as api:
        browser = await signed_in(api, (await api.person()).token)
        assert await browser.read("/api/me") == {"role": "member", "folder": None, "models": []}
        session = await browser.session()
        names = {each["id"] for each in await browser.items(f"{session}/commands")}
        assert "compact" in names and not names & {"board", "model", "export"}
        assert (await browser.post(f"{session}/commands", json={"line": "/board"})).status_code == 400


async def test_guessing_at_the_login_is_barred_as_anywhere(lodger):
    async with api_of(lodger) as api:
        client = api.client()
        assert refusal(await client.post("/api/login", json={"code": "made-up"})) == (401, "invalid_api_key")
        statuses = [(await client.post("/api/login", json={"token": f"guess{n}"})).status_code for n in range(12)]
        assert statuses[0] == 401 and statuses[-1] == 429


async def test_only_the_apps_own_files_are_served(lodger):
    async with api_of(lodger) as api:
        client = api.client()
        page = await client.get("/")
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert (await client.get("/", headers={"if-none-match": page.headers["etag"]})).status_code == 304
        for path in "%2e%2e/pages.py", "%2Fetc/hostname", "lib", "":
            assert (await client.get(f"/static/{path}")).status_code == 404
