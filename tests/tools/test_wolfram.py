"""WolframAlpha, against a loopback server that answers in the documented XML."""

import asyncio
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from socratic.run.settings import Settings
from socratic.tools import wolfram

APP_ID = "ABCDEF-0123456789"
XML = "text/xml; charset=utf-8"
SOLVED = """<queryresult success='true' error='false' numpods='3'>
<pod title='Input' error='false'><subpod title=''><plaintext>x^2 = 4</plaintext></subpod></pod>
<pod title='Plot' error='false'><subpod title=''><plaintext/></subpod></pod>
<pod title='Solutions' error='false' primary='true'>
<subpod title=''><plaintext>x = -2</plaintext></subpod>
<subpod title='Positive'><plaintext>x = 2</plaintext></subpod></pod>
<warnings count='1'><spellcheck word='solv' text='Interpreting solv as solve'/></warnings>
</queryresult>"""
ANSWER = (
    "Note: Interpreting solv as solve\n\nInput:\nx^2 = 4\n\nSolutions:\nx = -2\nPositive: x = 2"
)
PUZZLED = """<queryresult success='false' error='false' numpods='0'>
<didyoumeans count='2'><didyoumean score='0.4'>france</didyoumean><didyoumean>frances</didyoumean>
</didyoumeans><tips count='1'><tip text='Check your spelling'/></tips></queryresult>"""
BAD_ID = """<queryresult success='false' error='true' numpods='0'>
<error><code>1</code><msg>Invalid appid</msg></error></queryresult>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked = parse_qs(urlsplit(self.path).query)
        if self.server.reply == "hang":
            self.server.done.wait()
        elif self.server.reply != "drop":
            status, kind, body = self.server.reply
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.done = (200, XML, SOLVED), threading.Event()
        monkeypatch.setenv("WOLFRAM_ALPHA_APPID", APP_ID)
        monkeypatch.setenv("WOLFRAM_ALPHA_URL", f"http://127.0.0.1:{server.server_port}/v2/query")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_every_pod_and_subpod_comes_back_and_the_id_is_not_logged(server, caplog):
    caplog.set_level(logging.DEBUG)
    assert wolfram.why_unavailable(Settings()) is None
    assert wolfram.query("solv x^2 = 4 & ±", 30) == ANSWER
    assert (server.asked["input"], server.asked["appid"]) == (["solv x^2 = 4 & ±"], [APP_ID])
    assert "appid=[key]" in caplog.text
    assert APP_ID not in caplog.text


def test_it_works_inside_a_running_event_loop(server):
    async def ask():
        return wolfram.query("x^2 = 4", 30)

    assert asyncio.run(ask()) == ANSWER


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((200, XML, PUZZLED), "Did you mean: france\nDid you mean: frances\nTip: Check your"),
        ((200, XML, "<queryresult success='false' error='false'/>"), "did not understand"),
        ((200, XML, BAD_ID), "Invalid appid). The user must check WOLFRAM_ALPHA_APPID"),
        ((401, XML, f"<error status='401' message='Invalid appid {APP_ID}'/>"), "appid [key]"),
        ((403, "text/plain", "no"), "HTTP 403 Forbidden (the user must check"),
        ((503, "text/html", "<h1>Down</h1>"), "HTTP 503 Service Unavailable"),
        ((501, "text/plain", "Things to try instead:\nfrance"), "Things to try instead: france"),
        ((200, "text/xml;charset=utf-8", SOLVED), ANSWER),
        ((200, XML, "<queryresult"), "could not be read"),
        ((200, XML, "<other/>"), "could not be read"),
        ("drop", "could not be reached"),
    ],
)
def test_a_reply_without_an_answer_says_why(server, reply, said):
    server.reply = reply
    text = wolfram.query("frnce", 30)
    assert said in text
    assert APP_ID not in text


def test_a_server_that_hangs_is_given_up_on(server):
    server.reply = "hang"
    assert "did not answer within 0.2 s" in wolfram.query("1 + 1", 0.2)


def test_without_an_id_the_agent_is_pointed_to_sympy(server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WOLFRAM_ALPHA_APPID")
    assert "SymPy" in wolfram.why_unavailable(Settings())


def test_what_wolfram_alpha_assumed_comes_with_the_answer(server):
    assumptions = """<assumptions count='2'><assumption type='Function' word='log' count='2'>
    <value name='Log' desc='the natural logarithm'/><value name='Log10' desc='base 10'/>
    </assumption><assumption type='FormulaVariable' desc='rate' current='1' count='1'>
    <value name='5%' desc='5%'/></assumption></assumptions></queryresult>"""
    server.reply = (200, XML, SOLVED.replace("</queryresult>", assumptions))
    answer = wolfram.query("log 20", 30)
    assert "Assumed for log: the natural logarithm. Other readings: base 10." in answer
    assert "Assumed for rate: 5%." in answer and "x = -2" in answer
