import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.chat_server import calls, refuse, say
from support.fake_server import Answer

PRICED = "[providers.work.models.big]\nprice = { input = 10_000, output = 0 }"  # a dollar an `Answer`
LOOK = Answer(calls=[("read", {"path": "."})])


def settings(lodger, lines):
    config = lodger.home / "config.toml"
    config.write_text(f"{lines}\n{config.read_text()}")
    return lodger


def test_max_cost_pauses_and_usage_adds_up(lodger):
    lodger.configure(PRICED).will(LOOK, LOOK, Answer("Done."), Answer("Hello."))
    paused = lodger("--max-cost", "1.5", "Go.", status=3).stderr
    assert "has cost $2.00, and the cap is $1.50" in paused and "To go on" in paused
    lodger("-c", "-p", "--max-cost", "1.5", status=3)
    assert lodger("-c", "-p", "--max-cost", "5").stdout == "Done.\n"
    lodger("-m", "work/odd", "Hello.")
    (day,) = lodger.json("usage")
    assert (day["requests"], day["unpriced"], day["input"], day["cost"]) == (4, 1, 400, 3)
    assert [each["id"] for each in lodger.json("usage", "--by", "model")] == ["work/big", "work/odd"]
    text = lodger("usage").stdout
    assert "$3.00+" in text and "no known price: work/odd" in text and "Hello." in text


def test_the_daily_cap_is_a_setting(lodger):
    lodger.configure(f"{PRICED}\n[budget]\nper_day = 1").will(Answer("Hello."))("Go.")
    assert "budget.per_day" in lodger("Again.", status=3).stderr


def test_a_cap_needs_a_price_and_an_amount(lodger):
    assert "no known price" in lodger("--max-cost", "1", "Go.", status=2).stderr
    assert "an amount such as" in lodger("--max-cost", "nan", "Go.", status=2).stderr


def test_the_fallback_answers_and_the_side_model_names_the_session(lodger):
    settings(lodger, 'fallback = ["work/spare"]\nside_model = "work/small"')
    lodger.will(refuse(404, "Retired"), say("Hello."), say('"A greeting"'), refuse(404, "Retired"), say("Again."))
    assert "Going on with work/spare" in lodger("Hi there. " * 10).stderr  # longer than a title may be
    lodger("-c", "More.")
    assert [request["model"] for request in lodger.server.requests] == ["big", "spare", "small", "big", "spare"]
    assert lodger.json("sessions", "list")[0]["title"] == "A greeting"


def test_a_pdf_is_attached_read_and_exported(lodger):
    (lodger.project / "report.pdf").write_bytes(b"%PDF-1.4\n\0\xff")
    lodger.will(calls(("read", {"path": "report.pdf"})), say("Read."))("Sum it up.", "@report.pdf")
    assert json.dumps(lodger.said).count("data:application/pdf;base64,") == 2
    assert "A PDF of 11 bytes" in lodger("sessions", "export", "Sum it").stdout


def test_spans_reach_a_collector_only_when_asked_to(lodger):
    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    posts = []
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        lodger.will(say("One."), say("Two."))("Go.", env=variables)
        lodger.configure("[telemetry]\nenabled = true")("Go.", env=variables)
        collector.shutdown()
    ((path, body),) = posts
    assert path == "/v1/traces" and body.count(b"invoke_agent lodger") == 1 and b"chat big" in body
