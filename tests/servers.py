"""A real server in a process of its own, and a client for it."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

RAREFIND = [sys.executable, "-m", "rarefind"]


@contextmanager
def serving(path, *options, token="", command=RAREFIND):
    """On a free loopback port. It is killed at the end, with no chance to tidy up."""
    arguments = [*command, "serve", str(path), "--port", "0", *map(str, options)]
    environment = os.environ | {"RAREFIND_TOKEN": token}
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as run:
        try:
            while (line := run.stdout.readline()).startswith("Note: "):
                pass
            assert (found := re.search(r"http://127\.0\.0\.1:(\d+)", line)), line + run.stdout.read()
            yield SimpleNamespace(process=run, url=found[0], port=int(found[1]))
        finally:
            run.kill()


def ask(server, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        body = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
    return response.status, json.loads(text) if "json" in response.headers["content-type"] else text


def shown(browser, name):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 30, 0.05).until(lambda _: browser.find_element("id", name).is_displayed())
    return browser.find_element("id", name)
