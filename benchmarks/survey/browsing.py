"""Pages in headless Chromium. A page is ready when it has asked for nothing for three frames."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.browser import launch

_COUNT_CALLS = """{
  window.calls = 0;
  const plain = fetch;
  window.fetch = async (address, options) => {
    if (address.includes("v1/events")) return plain(address, options);
    calls++;
    try {
      const response = await plain(address, options);
      await response.clone().arrayBuffer();
      return response;
    } finally {
      calls--;
    }
  };
}"""
_SETTLE = """async () => {
  for (let calm = 0; calm < 3; calm = calls ? 0 : calm + 1) await new Promise(requestAnimationFrame);
}"""


class Browser:
    def __init__(self, context):
        self._context = context

    def visit(self, address, until="body", act=None):
        """`until` is the selector of what shows that the page, or what `act` does on it, has come."""
        with self._context.new_page() as page:
            trouble = []
            page.on("pageerror", lambda error: trouble.append(str(error)))
            page.goto(address)
            if act:
                act(page)
            page.wait_for_selector(until)
            page.evaluate(_SETTLE)
            if trouble := trouble + page.locator("#trouble > *").all_inner_texts():
                raise RuntimeError(f"{address}: {trouble}")


@contextmanager
def browsing(token=""):
    with sync_playwright() as playwright, launch(playwright) as browser:
        context = browser.new_context()
        context.set_default_timeout(300_000)
        context.add_init_script(_COUNT_CALLS)
        context.add_init_script(f"if (location.protocol === 'http:') sessionStorage['nfweave.token'] = {token!r}")
        (made := Browser(context)).visit("data:text/html,warm")
        yield made
