"""Voice notes and pictures in a chat, through `lodger serve`."""

import pytest
from support.chat_server import calls, refuse, say
from support.fake_server import Response
from support.media_server import PNG, drawn, heard, raw, tone
from support.served import GUEST, MEMBER, OWNER, until

from lodger.service.channels.channel import Attachment
from lodger.service.chat.aloud import aloud

pytestmark = pytest.mark.usefixtures("sound_programs")
NOTE = Attachment("voice.ogg", "audio/ogg", tone(6), is_voice=True)
LISTENS = '[voice]\nlisten = "media/ears"\n'
SPEAKS = f'{LISTENS}speak = "media/mouth"\n'


@pytest.fixture(autouse=True)
def provider(lodger, media):
    media.join(lodger)


def use(name, /, **arguments):
    return calls(("use_tool", {"name": name, "arguments": arguments}))


def test_a_voice_note_is_answered_in_writing_and_aloud_and_text_only_in_writing(served, media):
    media.will(heard("What is on today?"), raw(tone()))
    assert served.start(SPEAKS).ask(GUEST, "", say("**Nothing**"), file=NOTE) == "Nothing"
    assert "What is on today?" in served.request and "saved as received/" in served.request
    note = served.next(GUEST)
    assert "voice" in note.request and b"OpusHead" in note.attachment.data and media.requests[1]["input"] == "Nothing"
    assert served.ask(GUEST, "Thanks", say("Welcome")) == "Welcome"
    until(lambda: len(served.logged("turn ended")) == 2)
    assert len(media.requests) == 2
    assert [each["title"] for each in served.lodger.json("sessions", "list")] == ["What is on today?"]


def test_the_choice_of_replies_outlasts_the_session(served, media):
    media.will(raw(tone()), heard("Hello"))
    assert "never" in served.start(SPEAKS).ask(MEMBER, "/voice loud")
    assert served.ask(MEMBER, "/voice always") == "Voice replies: always."
    served.ask(MEMBER, "/new")
    served.ask(MEMBER, "Hello", say("Hi"))
    assert served.next(MEMBER).attachment
    served.ask(MEMBER, "/voice")
    served.telegram.press(MEMBER, "Never")
    assert served.next(MEMBER).text == "Voice replies: never."
    served.ask(MEMBER, "", say("Hi"), file=NOTE)
    until(lambda: len(served.logged("turn ended")) == 2)
    assert len(media.requests) == 2


def test_without_the_settings_it_says_what_is_missing(served):
    assert "I have no voice" in served.start().ask(OWNER, "/voice always")
    assert "can't listen to voice notes" in served.ask(OWNER, "", say("Pardon?"), file=NOTE)
    assert served.next(OWNER).text == "Pardon?" and "saved as received/" in served.request


@pytest.mark.parametrize(("person", "is_told"), [(OWNER, True), (MEMBER, False)])
def test_only_the_owner_is_told_why_a_provider_refused(served, media, person, is_told):
    media.then = refuse(400, "Account acme is closed")
    served.start(SPEAKS).lodger.will(say("Pardon?"))
    served.telegram.say(person, file=NOTE)
    texts = "\n".join(served.next(person).text for _ in range(3))
    assert all(each in texts for each in ("could not be transcribed", "Pardon?", "could not say that aloud"))
    assert ("acme" in texts + served.request) == is_told


def test_listening_counts_against_a_persons_allowance(served, media):
    media.will(heard("Hello"))
    assert "roles.guest.per_day" in served.start(f"{LISTENS}listen_price = 3").ask(GUEST, "", file=NOTE)
    assert not served.model.requests


def test_a_voice_note_answers_a_question_once_it_is_understood(served, media):
    media.will(heard(""), heard("Green"))
    assert "Which?" in served.start(LISTENS).ask(MEMBER, "Paint", use("ask_user", question="Which?"))
    assert served.ask(MEMBER, "", file=NOTE).endswith("No speech was heard in it. The question still waits.")
    assert served.ask(MEMBER, "", say("Green it is"), file=NOTE) == "Green it is"
    assert "Green" in served.lodger.said[-1] and served.model.requests[-1]["messages"][-1]["role"] == "tool"


def test_stop_does_not_wait_for_a_spoken_answer(served, media):
    media.will(Response(hang=True))
    served.start(LISTENS).ask(MEMBER, "Paint", use("ask_user", question="Which?"))
    served.telegram.say(MEMBER, file=NOTE)
    until(lambda: media.requests)
    assert served.ask(MEMBER, "/stop") == "I broke that off."


def test_a_voice_note_approves_nothing(served, media):
    served.lodger.asking()
    served.start(LISTENS).ask(OWNER, "Write", calls(("write", {"path": "a.txt", "content": "a"})))
    assert "once the request above is answered" in served.ask(OWNER, "", file=NOTE)
    assert not media.requests and not list(served.lodger.home.glob("workspaces/*/a.txt"))


def test_a_picture_is_drawn_and_sent(served, media):
    media.will(drawn())
    steps = use("draw_picture", prompt="A dot", path="dot.png"), use("send_file", path="dot.png"), say("There")
    served.start('[pictures]\ndraw = "media/painter"').ask(OWNER, "Draw a dot", *steps)
    assert served.telegram.sent_to(OWNER)[0].request["photo"].data == PNG


@pytest.mark.parametrize(
    ("markdown", "spoken"),
    [
        ("# Plan\n\n- *Buy* `milk`\n- Go\n  home", "Plan\nBuy milk\nGo home"),
        ("See [the page](https://a.test/x) or https://b.test/y?z=1", "See the page or b.test"),
        ("```sh\nls\n```", ""),
        ("Some words. " * 400, ("Some words. " * 333).strip()),
    ],
    ids=["marks", "links", "code", "long"],
)
def test_a_reply_as_it_is_read_aloud(markdown, spoken):
    assert aloud(markdown) == spoken
