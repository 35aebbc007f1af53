"""A memory service in the settings: at the command line, in the service, and across a kill."""

import json
import subprocess
from asyncio import to_thread

import pytest
from support.chat_server import say
from support.memory_doubles import DOUBLES, KEY, Mem0Double
from support.served import GUEST, MEMBER, OWNER, Served, until
from support.telegram_server import TelegramServer

from lodger.testing.channels import eventually


def configure(lodger, double, key=KEY):
    lodger.configure(f'[memory_service]\nkind = "{double.kind}"\nurl = "{double.url}"\napi_key_env = "MEMORY_KEY"')
    with (lodger.home / ".env").open("a") as secrets:
        secrets.write(f"MEMORY_KEY={key}\n")


async def doctor(lodger, status=0, **options):
    report = await to_thread(lodger, "doctor", "--json", status=status, **options)
    assert KEY not in report.stdout
    return next(each["detail"] for each in json.loads(report.stdout) if each["id"] == "memory_service")


@pytest.mark.parametrize("kind", DOUBLES, ids=lambda each: each.kind)
async def test_a_turn_is_saved_once_though_the_process_is_killed_meanwhile(lodger, kind):
    async with kind.serving() as double:
        configure(lodger.will(say("Noted."), say("Tea.")), double)
        double.hangs_on = kind.adding
        with lodger.start("-p", "I drink tea", stdin=subprocess.DEVNULL) as process:
            await eventually(lambda: double.told)
            process.kill()
        double.hangs_on, double.facts["lodger"] = None, ["Drinks tea"]
        run = await to_thread(lodger, "-p", "What do I drink?")
        assert run.stdout == "Tea.\n" and "- Drinks tea" in str(lodger.said)
        assert double.told == ["user: I drink tea\n\nassistant: Noted.", "user: What do I drink?\n\nassistant: Tea."]


async def test_a_missing_key_is_told_and_stops_nothing_and_the_doctor_tries_one(lodger):
    async with Mem0Double.serving() as double:
        configure(lodger.will(say("Hello.")), double, key="")
        assert "Set MEMORY_KEY" in (await to_thread(lodger, "-p", "Hi")).stderr and not double.heard
        assert "Set MEMORY_KEY" in await doctor(lodger, status=1)
        assert "Check the key" in await doctor(lodger, status=1, env={"MEMORY_KEY": "a-wrong-key"})
        assert await doctor(lodger, env={"MEMORY_KEY": KEY}) == "mem0 answers" and not double.told


async def test_in_the_service_each_person_has_their_own_and_a_guest_has_none(lodger):
    def chat(double):
        with TelegramServer(is_strict=False) as telegram:
            served = Served(lodger, telegram)
            try:
                served.start()
                for person in GUEST, OWNER, MEMBER:
                    assert served.ask(person, f"I am number {person}", say("Hello")) == "Hello"
                    assert ("The owner's" in served.request) == (person == OWNER)
                until(lambda: len(double.turns) == 2)
            finally:
                served.stop()

    async with Mem0Double.serving() as double:
        configure(lodger, double)
        double.facts["lodger"] = ["The owner's"]
        await to_thread(chat, double)
        assert len({user for user, _ in double.turns}) == 2 and f"number {GUEST}" not in str(double.heard)
