"""The demo's visitors, each in a browser profile of their own."""

from playwright.sync_api import expect

from tests.services import wait_for

PHONE = {"viewport": {"width": 320, "height": 568}, "is_mobile": True, "has_touch": True}
_FAILED_REQUEST = ("Failed to load resource", "htmx:sendError", "Response Status Error")
# Leaving a page cuts its poll short. With any other failure, htmx also logs the cause.
_POLL_CUT_SHORT = ("htmx:sendAbort", "htmx:afterRequest")


class Visitors:
    def __init__(self, chromium, origin):
        self._chromium, self.origin = chromium, origin
        self.requests, self.script_errors, self.console_errors = [], [], []
        self.a_request_is_meant_to_fail = False

    def anyone(self, **options):
        page = self._chromium.new_context(base_url=self.origin, **options).new_page()
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.script_errors.append(error.stack))
        page.on("console", self._note)
        page.goto("/demo/")
        return page

    def passenger(self, name, **options):
        """Open a passenger's page on a phone, with a booking that no other test has touched."""
        page = self.anyone(**PHONE, **options)
        button(page, f"Be {name}").evaluate("button => button.name = 'again'")  # As "Start over".
        press(page, f"Be {name}")
        page.wait_for_url("**/trip/**")
        return page

    def staff(self, role):
        page = self.anyone()
        page.locator(f'form[action$="/staff/{role}/"] button').first.click()
        expect(button(page, "Sign out")).to_be_visible()
        return page

    def _note(self, message):
        """Collect console errors, which include breaches of the content security policy."""
        expected = _POLL_CUT_SHORT + (_FAILED_REQUEST if self.a_request_is_meant_to_fail else ())
        if message.type == "error" and not message.text.startswith(expected):
            self.console_errors.append(message.text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).first.click()


def offered(page):
    """The Accept buttons in the conversation, without the one at the top of the page."""
    return button(page.locator(".thread"), "Accept")


def sees(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def reference(passenger):
    return passenger.locator("h1 .locator").inner_text()


def write(passenger, text=None):
    """Send the text, or else the line that the demo has typed."""
    if text:
        passenger.get_by_label("Your message").fill(text)
    press(passenger, "Send")
    sees(passenger, "Received.")


def open_from(staff, queue, passenger):
    link = staff.get_by_role("link", name=reference(passenger))
    wait_for(lambda: staff.goto(queue) and link.count(), f"the passenger to be in {queue}")
    link.first.click()
    staff.wait_for_load_state()


def send_draft(reviewer, passenger):
    open_from(reviewer, "/review/", passenger)
    press(reviewer, "Send")
    sees(reviewer, "Sent to")


def ask_for_a_refund(be, name):
    passenger = be.passenger(name)
    write(passenger)
    send_draft(be.staff("reviewer"), passenger)
    offered(passenger).first.click()
    return passenger


def await_other_languages(demo):
    """Wait for the drafts to the demo's own passengers, who write once it is serving."""
    drafted = """SELECT draft.language FROM review_draft draft
        JOIN review_message message ON message.id = draft.answers_id WHERE form_key = 'demo'"""
    expected = [("de",), ("es",), ("fr-ca",)]
    wait_for(lambda: sorted(demo.query(drafted, "demo")) == expected, "a draft in each language")
