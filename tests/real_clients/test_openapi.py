"""The OpenAPI page, with no network and behind a proxy that adds a prefix."""

import http.client
import http.server
import json
import tempfile
import threading
import unittest
import urllib.request
from pathlib import Path

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from programs import PATIENCE, chromium, evaluate, has_parts, save_screenshots, serving, wait_for_text, wait_until

MARKUP = "<img src=x onerror=alert(1)>"
PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"/>'
CONTROL = "self::input or self::select or self::textarea"


class Page(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.browser = self.enterContext(chromium())

    def see(self, selector: str, text: str) -> None:
        wait_for_text(self.browser, selector, text)

    def open(self, url: str, operation: str) -> None:
        """Leaves only that route open."""
        evaluate(self.browser, "document.querySelectorAll('.route').forEach((each) => (each.open = false))")
        self.browser.get(f"{url}#{operation}")
        self.see(".route[open]", "Try it")

    def find(self, path: str) -> WebElement:
        """Within what is open."""
        return self.browser.find_element(By.XPATH, f"//details[@open]//{path}")

    def field(self, label: str) -> WebElement:
        return self.find(f"label[starts-with(., '{label}')]/*[{CONTROL}]")

    def press(self, text: str) -> None:
        self.find(f"button[.='{text}']").click()

    def send(self, expected: str) -> None:
        self.press("Send")
        self.see(".route[open] .result", expected)

    def type(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()  # type: ignore[no-untyped-call]

    def file(self, name: str, content: bytes) -> str:
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)


class Viewer(Page):
    def setUp(self) -> None:
        super().setUp()
        self.url = self.enterContext(serving("openapi-server"))
        self.page = self.url + "/help/api"

    def test_shows_the_document_as_text_and_sends_a_prefilled_body(self) -> None:
        self.open(self.page, "postItems")
        for place in ("h1", "#about", "h2", ".route summary", ".route .prose", ".route .entry"):
            self.see(place, MARKUP)
        self.see(".route .entry", "min. length 1 · max. length 20")
        self.see(".route .entry", "array of item")
        self.send("200 OK in")
        self.see(".body", '"name": "<b>lamp</b>",\n  "serial": 18446744073709551615,\n  "paint": "green"')
        self.see(".headers", "content-type: application/json")
        save_screenshots(self.browser, "openapi")
        self.assertEqual(evaluate(self.browser, "return document.images.length"), 0)
        fetched = evaluate(self.browser, "return performance.getEntriesByType('resource').map((each) => each.name)")
        self.assertEqual(set(fetched), {self.url + "/openapi.json", self.url + "/items"})
        self.field("JSON").send_keys("x")
        self.send("400 Bad Request")

    def test_sends_each_kind_of_parameter(self) -> None:
        self.open(self.page, "getShelvesByShelf")
        for label, text in {"shelf": "a b?", "paint": "red\ngreen", "X-Note": "hello", "theme": "dark"}.items():
            self.field(label).send_keys(text)
        self.press("Add a query value")
        self.type("a&b", Keys.TAB, "1+1")
        self.send("/shelves/a%20b%3F?paint=red&paint=green&a%26b=1%2B1\n")
        self.see(".body", "X-Note: hello")
        self.see(".body", "Cookie: theme=dark")
        self.assertEqual(self.browser.execute_cdp_cmd("Storage.getCookies", {})["cookies"], [])
        self.press("Add a header")
        self.type("Host", Keys.TAB, "other")
        self.send("Not sent. A browser does not let a page set the header Host.")

        self.open(self.page, "getFilesByPath")
        self.field("path").send_keys("..")
        self.send("Not sent.")
        self.field("path").send_keys("a/b")
        self.send("path=..a/b")

    def test_sends_forms_files_and_raw_bodies_and_shows_a_picture(self) -> None:
        self.open(self.page, "postNotes")
        self.field("title").send_keys("a&b")
        self.send("title=a&b")
        self.field("Body").send_keys("multipart")
        self.field("title").send_keys("c")
        self.press("Add a file")
        self.type("extra")
        self.find("input[@type='file']").send_keys(self.file("a.txt", b"inside"))
        self.send("title=c a.txt=inside")

        self.open(self.page, "postUploads")
        self.field("File").send_keys(self.file("raw.txt", b"raw bytes"))
        self.send("raw bytes")
        self.field("Body").send_keys("multipart")
        self.field("file").send_keys(self.file("a.svg", PICTURE))
        self.press("Send")
        wait_until(self.browser, "document.querySelector('.result img')?.naturalWidth === 30")

        self.open(self.page, "putEcho")
        self.find("summary[.='Add a body']").click()
        self.field("Or text").send_keys("a,b")
        self.field("Content-Type").send_keys("text/csv")
        self.send("\na,b")
        self.see(".body", "Content-Type: text/csv")

    def test_sends_credentials_only_where_they_are_needed(self) -> None:
        self.open(self.page, "getBearer")
        self.see(".route[open]", "Credentials: bearer")
        self.send("401")
        self.press("Enter credentials")
        for label, text in {"Token": "t0ken", "User": "bob", "Password": "päss", "X-Key": "one", "key": "two"}.items():
            self.field(label).send_keys(text)
        self.send("Hello, ann")
        self.open(self.page, "getBasic")
        self.send("401")
        self.field("Password").send_keys("word")
        self.send("Hello, bob")
        self.open(self.page, "getKeys")
        self.send("/keys?key=two")
        self.see(".body", "X-Key: one")
        self.see(".target", "/keys?key=***")
        self.open(self.page, "putEcho")
        self.send("200 OK in")
        self.assertNotRegex(self.find("pre[@class='body']").text, "Authorization|X-Key|key=")

    def test_follows_a_stream_until_stopped_and_saves_a_download(self) -> None:
        self.open(self.page, "getEvents")
        self.send("data: first")
        urllib.request.urlopen(self.url + "/events", b"").close()
        self.see(".body", "data: second")
        self.press("Stop")
        self.see(".outcome", "Stopped.")

        self.open(self.page, "getDownload")
        self.send("3 bytes")
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.folder)})
        self.browser.find_element(By.LINK_TEXT, "Save as grüße.bin").click()
        saved = self.folder / "grüße.bin"
        WebDriverWait(self.browser, PATIENCE).until(lambda _: saved.exists() and saved.read_bytes() == b"\0\1\xff")

    def test_works_by_keyboard_and_says_when_the_server_has_gone(self) -> None:
        with serving("openapi-server") as url:
            self.browser.get(url + "/help/api")
            self.see("#routes", "/download")
            self.type(*[Keys.TAB] * 4, "get files")
            self.see("#count", "1 of 12 routes")
            self.type(Keys.TAB, Keys.ENTER)
            self.see(".route[open]", "Try it")
            self.type(*[Keys.TAB] * 3, "a", Keys.ENTER)  # Past two responses.
            self.see(".body", "path=a")
        self.type(Keys.ENTER)
        self.see(".outcome", "No response.")


class BehindProxy(Page):
    def setUp(self) -> None:
        super().setUp()
        origin = self.enterContext(serving("openapi-server")).removeprefix("http://")
        replaced: dict[str, tuple[int, bytes]] = {}
        self.replaced = replaced

        class Proxy(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                behind = http.client.HTTPConnection(origin)
                behind.request("GET", self.path.removeprefix("/shop") if self.path.startswith("/shop/") else "/nothing")
                answer = behind.getresponse()
                status, body = replaced.get(self.path) or (answer.status, answer.read())
                self.send_response_only(status)
                for name in ("Content-Type", "Content-Security-Policy"):
                    self.send_header(name, answer.getheader(name, ""))
                self.end_headers()
                self.wfile.write(body)
                behind.close()

        proxy = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy))
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        self.addCleanup(proxy.shutdown)
        self.page = f"http://127.0.0.1:{proxy.server_port}/shop/help/api"

    def test_says_why_it_has_no_document_and_then_keeps_the_prefix(self) -> None:
        self.replaced["/shop/openapi.json"] = 502, b""
        self.browser.get(self.page + "#getFilesByPath")
        self.see("#status", "/shop/openapi.json. The server answered with the status 502.")
        self.replaced["/shop/openapi.json"] = 200, b"<html>Log in"
        self.browser.find_element(By.ID, "retry").click()
        self.see("#status", "not an OpenAPI document")
        self.replaced.clear()
        self.browser.find_element(By.ID, "retry").click()
        self.field("path").send_keys("a")
        self.send("path=a")

    def test_copes_with_schemas_that_a_program_has_written_itself(self) -> None:
        loop = {"$ref": "#/components/schemas/loop"}
        members = {"any": True, "lost": {"$ref": "#/nowhere"}, "loop": loop, "count": {"type": ["null", "integer"], "minimum": 5}}
        schema = {"allOf": [{"properties": members}, {"properties": {"id": {"type": "string", "readOnly": True}, "kind": {"const": "k"}}}]}
        operation = {"operationId": "own", "requestBody": {"content": {"application/json": {"schema": schema}}}}
        document = {"openapi": "3.1.0", "paths": {"/own": {"post": operation}}, "components": {"schemas": {"loop": {"allOf": [loop]}}}}
        self.replaced["/shop/openapi.json"] = 200, json.dumps(document).encode()
        self.open(self.page, "own")
        self.see(".entry", "read-only")
        self.assertEqual(json.loads(self.field("JSON").get_attribute("value") or ""), {"count": 5, "kind": "k"})


class SwaggerUi(Page):
    def test_is_given_the_document_or_else_the_page_says_what_is_missing(self) -> None:
        self.file("swagger-ui-bundle.js", b"window.SwaggerUIBundle = ({ domNode, url }) => domNode.append(url);")
        url = self.enterContext(serving("openapi-server", "--set", f"page.folder={self.folder}"))
        self.browser.get(url + "/help/api")
        self.see("#notice", "Swagger UI could not be loaded from ./../help/api/assets/")
        self.file("swagger-ui.css", b"")
        self.browser.refresh()
        self.see("#api", url + "/openapi.json")
        self.assertEqual(evaluate(self.browser, "return document.getElementById('notice')"), None)

    def test_a_host_that_is_gone_is_named(self) -> None:
        with serving("openapi-server") as gone:
            url = self.enterContext(serving("openapi-server", "--set", f"page.assets={gone}/ui"))
        self.browser.get(url + "/help/api")
        self.see("#notice", f"Swagger UI could not be loaded from {gone}/ui/")


class Examples(Page):
    @unittest.skipUnless(has_parts("RE2"), "its rules have patterns")
    def test_the_tracker_accepts_what_is_prefilled(self) -> None:
        flags = ["--set", "tracker.token=key", "--set", f"tracker.database={self.folder}/tasks.db"]
        page = self.enterContext(serving("sluice-example-tracker", *flags)) + "/docs"
        self.open(page, "addTask")
        self.browser.find_element(By.CSS_SELECTOR, "#credentials summary").click()
        self.field("Token").send_keys("key")
        self.send("201 Created")
        self.open(page, "addNote")
        self.send("201 Created")
