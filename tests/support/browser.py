"""A browser tab that records console errors, dialogs and requests to other hosts."""

import re

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

KEY = "open-sesame"
MARKUP = "</script><!--<img src=x onerror=alert(1)><b>$style</b>"
API_SYNTAX = re.compile(r"\w=|\b(text|id|label)_column\b|GET /|TOPICD_|\b(model|corpus|job)_[0-9a-f]{22}")

# The public `axe.getRules` omits a rule's impact. Returning axe's whole result would serialize every passed rule.
FIND_SERIOUS_VIOLATIONS = """async () => {
    const ignoredRules = axe._audit.rules.filter(({impact}) => ["minor", "moderate"].includes(impact));
    const rules = Object.fromEntries(ignoredRules.map(({id}) => [id, {enabled: false}]));
    const {violations} = await axe.run({rules, preload: false, resultTypes: ["violations"]});
    return violations.map(({id, nodes: [node]}) => [id, node.html, node.failureSummary]);
}"""

expect.set_options(timeout=90_000)


class BrowserTab:
    def __init__(self, page, url):
        self.page, self.url = page, url.rstrip("/")
        self.errors = []
        self.expected_statuses = set()
        """Error statuses that the test causes deliberately. Chromium logs each such response as a console error."""
        page.set_default_timeout(90_000)
        page.emulate_media(reduced_motion="reduce")  # Otherwise a spinner is rendered continuously during each wait.
        page.on("console", self._on_console_message)
        page.on("request", self._on_request)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", lambda dialog: (self.errors.append("A script opened a dialog"), dialog.dismiss()))

    def _on_console_message(self, message):
        match = re.match(r"Failed to load resource: the server responded with a status of (\d+)", message.text)
        if message.type == "error" and not (match and int(match[1]) in self.expected_statuses):
            self.errors.append(message.text)

    def _on_request(self, request):
        if KEY in request.url or not request.url.startswith((f"{self.url}/", "blob:", "data:", "file:")):
            self.errors.append(request.url)

    def open(self, path, key=KEY):
        if key:
            self.page.add_init_script(f"sessionStorage.setItem('topicd-key', '{key}')")
        self.page.goto(f"{self.url}/#{path}")

    def click(self, name, role="button"):
        """Click within the open dialog, if there is one."""
        dialog = self.page.get_by_role("dialog")
        (dialog if dialog.count() else self.page).get_by_role(role, name=name, exact=True).click()

    def wait_for_text(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def download(self, button):
        with self.page.expect_download() as download:
            self.click(button)
        return download.value

    def assert_view(self, *texts):
        """Assert that the view shows `texts`, has no injected element, fits the viewport and passes axe-core."""
        for text in texts:
            self.wait_for_text(text)
        expect(self.page.locator("[aria-busy]")).to_have_count(0)
        assert not self.page.locator("main :is(img, b, script)").count()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE_SCRIPT)
        failures = self.page.evaluate(FIND_SERIOUS_VIOLATIONS)
        assert not failures, failures
