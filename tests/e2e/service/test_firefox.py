"""The page in real Firefox, which is driven by WebDriver BiDi."""

import json
import unittest

import served
import support
from served import Process, Vm, wait_until

# It can resolve no name, and has no business of its own on the network.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Firefox(served.TestCase):
    def setUp(self):
        super().setUp()
        (self.directory / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()))
        browser = self.started(Process(
            support.require("firefox-esr"), "--headless", "--no-remote", "--profile", self.directory,
            "--remote-debugging-port", 0, env={"HOME": self.directory, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}))
        while "WebDriver BiDi listening" not in (line := browser.read_line(browser.stderr)):
            pass
        self.driver = self.started(Process(support.require("node"), served.HERE / "relay.js",
                                           f"{line.split()[-1]}/session", "{}"))
        self.driver.read_line()
        self.errors = []
        self.command("session.new", capabilities={})
        self.addCleanup(browser.wait)
        self.addCleanup(self.command, "browser.close")
        self.command("session.subscribe", events=["log.entryAdded"])
        self.context = self.command("browsingContext.create", type="tab")["context"]

    def command(self, method, **params):
        print(json.dumps({"id": 1, "method": method, "params": params}), file=self.driver.stdin, flush=True)
        while (message := json.loads(self.driver.read_line()))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        self.assertEqual(message["type"], "success", message)
        return message["result"]

    def evaluate(self, expression):
        return self.command("script.evaluate", expression=expression, target={"context": self.context},
                            awaitPromise=False)["result"]

    def shows(self, selector, text):
        wait_until(lambda: text in self.evaluate(f"document.querySelector('{selector}')?.textContent ?? ''")["value"])

    def click(self, selector):
        node = self.evaluate(f"document.querySelector('{selector}')")
        self.command("input.performActions", context=self.context, actions=[{"type": "pointer", "id": "mouse", "actions": [
            {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": node}},
            {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]}])

    def test_a_user_finds_the_cause(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 1024)
        vm.do("spans", 1, "Quick", 3)
        vm.do("slow", 1, "Culprit", 200_000)
        self.command("browsingContext.setViewport", context=self.context, viewport={"width": 1200, "height": 720})
        self.command("browsingContext.navigate", context=self.context, url=f"{vm.uri}#last=1e15", wait="complete")
        self.shows("#costs tr", "Culprit")
        self.click("#pause")
        wait_until(lambda: "from=" in self.evaluate("location.hash")["value"])
        self.click("#costs tr")
        self.shows("#headline", "Culprit")
        self.shows("#links", "why")
        painted = "new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, 60).data.buffer)"
        self.assertGreater(self.evaluate(f"{painted}.filter(Boolean).length")["value"], 5000)
        self.evaluate("panel.value = 'time'; panel.onchange()")
        self.shows("#flame", "Culprit")
        self.assertEqual(self.errors, [])


if __name__ == "__main__":
    unittest.main()
