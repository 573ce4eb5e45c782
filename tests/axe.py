"""Accessibility checks with axe-core, for a page that is open in Playwright."""

from axe_playwright_python.sync_playwright import Axe

SCRIPT = Axe().axe_script

# Only colours differ in the dark theme.
_RULES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
_RUN = "options => axe.run({...options, resultTypes: ['violations']}).then(all => all.violations)"


def faults(page):
    """Return the serious faults that axe finds on the page, in the light and dark themes."""
    found = []
    page.wait_for_load_state()
    if page.evaluate("typeof axe") == "undefined":
        page.evaluate(SCRIPT)
    for scheme, options in _RULES.items():
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found += [
            f"{page.url}, {scheme}: {rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in page.evaluate(_RUN, options)
            for node in rule["nodes"]
            if rule["impact"] in ("serious", "critical")
        ]
    return found
