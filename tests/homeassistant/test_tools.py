"""The tools, against a real Home Assistant, and against servers that are none."""

import json

import pytest
from aiohttp import web
from support.chat_server import calls, say
from support.checks import results
from support.socket_double import SocketDouble

from lodger import Agent, LodgerError
from lodger.extensions import HomeAssistant, Permissions
from lodger.testing import ScriptedModel, call

LAMP, LOCK = "input_boolean.lamp", "input_boolean.lock"


def use(name, /, **arguments):
    return call("use_tool", name=name, arguments=arguments)


def turn_on(*entities, **arguments):
    return use("home_call", service="input_boolean.turn_on", entities=list(entities), **arguments)


def agent_for(hass, *steps, timeout=30, **rules):
    extensions = [HomeAssistant(hass.url, hass.token, timeout=timeout), Permissions(**rules)]
    return Agent(ScriptedModel(*steps, then="Done."), extensions=extensions)


async def told(hass, *steps, **options):
    async with agent_for(hass, *steps, **options) as agent:
        assert (await agent.run("Go")).status == "done"
        return results(agent.model.prompts[-1])


async def test_it_reads_states_and_services_without_asking(hass):
    hass.set("camera.porch", "idle", access_token="opens-it", brand="Acme")
    found, none, camera, misspelt, domains, fields, no_domain = await told(
        hass,
        use("home_states", words="KITCHEN off"),
        use("home_states", words="garage"),
        use("home_state", entity="camera.porch"),
        use("home_state", entity="input_boolean.lam"),
        use("home_services"),
        use("home_services", domain="input_number"),
        use("home_services", domain="input_numbr"),
    )
    assert (found, none) == (f"{LAMP}: off (Kitchen lamp)", "No entity matches.")
    assert json.loads(camera)["attributes"] == {"brand": "Acme"} and LAMP in misspelt and "input_number" in no_domain
    assert "input_boolean: reload, turn_on" in domains
    assert json.loads(fields)["input_number.set_value"]["fields"]["value"]["required"]


async def test_a_call_waits_for_approval(hass):
    async with agent_for(hass, turn_on(LAMP)) as agent:
        session = agent.session()
        (asked,) = (await session.run("Light")).pending
        assert hass.state(LAMP) == "off" and asked.rules == (f"home_call(input_boolean.turn_on {LAMP})",)
        await session.approve(asked.id)
        assert (await session.resume()).status == "done" and hass.state(LAMP) == "on"


@pytest.mark.parametrize(("entities", "status"), [([LAMP], "done"), ([LAMP, LOCK], "paused"), ([], "paused")])
async def test_a_rule_allows_only_the_entities_that_it_names(hass, entities, status):
    async with agent_for(hass, turn_on(*entities), allow=[f"home_call(* {LAMP})"]) as agent:
        assert (await agent.run("Light")).status == status
    assert (hass.state(LAMP), hass.state(LOCK)) == ("on" if status == "done" else "off", "off")


async def test_a_denied_entity_is_not_reached_under_another_name(hass):
    tries = [turn_on(each) for each in (LOCK, f"{LOCK}\n", LOCK.upper(), "all", f"{LAMP},{LOCK}")]
    tries += [turn_on(data={"entity_id": LOCK}), turn_on(LAMP, data={"area_id": "hall"})]
    answers = await told(hass, *tries, allow=["home_call"], deny=[f"home_call(* {LOCK})"])
    assert all(each.startswith("Error") for each in answers) and hass.state(LOCK) == "off"


@pytest.mark.parametrize(("more", "status"), [([], "paused"), (["send(home_call)"], "done")])
async def test_states_are_outside_content(hass, more, status):
    async with agent_for(hass, use("home_states"), turn_on(LAMP), allow=["home_call(input_boolean.*)", *more]) as agent:
        assert (await agent.run("Light")).status == status


async def test_data_goes_in_and_responses_and_refusals_come_out(hass):
    def heat(value):
        return use(
            "home_call", service="input_number.set_value", entities=["input_number.heating"], data={"value": value}
        )

    steps = heat(21), heat(99), use("home_call", service="no.such"), use("home_call", service="test.notifications")
    _, refused, unknown, response = await told(hass, *steps, allow=["home_call"])
    assert hass.state("input_number.heating") == "21.0" and "99" in refused and "home_services" in unknown
    assert json.loads(response) == {"phone": [], "sidebar": []}


async def test_a_call_with_no_answer_may_have_been_carried_out(hass):
    await told(hass, use("home_services"))  # which Home Assistant is slow to describe the first time
    (answer,) = await told(hass, use("home_call", service="test.hang"), allow=["home_call"], timeout=2)
    assert "did not answer in 2 s. It may have been carried out." in answer


class Impostor(SocketDouble):
    def routes(self):
        return [web.get("/{kind}/api/websocket", self._serve)]

    async def _serve(self, request):
        if (kind := request.match_info["kind"]) == "moved":
            raise web.HTTPFound("/other/api/websocket")
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str({"garbled": "<html>", "other": '{"type": "hello"}'}[kind])
        async for frame in socket:
            self.require(False, f"It was sent {frame.data}")
        return socket


@pytest.mark.parametrize(("kind", "complaint"), [("moved", "302"), ("garbled", "as Home"), ("other", "Check url")])
async def test_another_server_is_given_no_token(kind, complaint):
    async with Impostor.serving() as server:
        with pytest.raises(LodgerError, match=complaint):
            await HomeAssistant(f"{server.url}/{kind}", "the-token").check()
        assert len(server.requests) == 1


def test_at_the_command_line(hass, lodger):
    def doctor(**options):
        findings = json.loads(lodger("doctor", "--json", **options).stdout)
        return next(each["detail"] for each in findings if each["id"] == "homeassistant")

    lodger.configure(f'[homeassistant]\nurl = "{hass.url}"\n[permissions]\nallow = ["home_call(* {LAMP})"]')
    assert "Set HASS_TOKEN" in doctor(status=1) and "refused the token" in doctor(status=1, env={"HASS_TOKEN": "wrong"})
    assert doctor(env={"HASS_TOKEN": hass.token}).startswith("Home Assistant 20")
    arguments = {"service": "input_boolean.turn_on", "entities": [LAMP]}
    lodger.will(calls(("use_tool", {"name": "home_call", "arguments": arguments})), say("It is on."))
    assert lodger("-p", "Light", env={"HASS_TOKEN": hass.token}).stdout == "It is on.\n" and hass.state(LAMP) == "on"
