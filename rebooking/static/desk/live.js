// Countdowns, and good manners for the parts of a page that refresh themselves.

const deadlines = new WeakMap();

function tick() {
  for (const timer of document.querySelectorAll(".countdown")) {
    if (!deadlines.has(timer)) deadlines.set(timer, Date.now() + timer.dataset.secondsLeft * 1000);
    const left = Math.max(0, Math.ceil((deadlines.get(timer) - Date.now()) / 1000));
    const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
    const seconds = String(left % 60).padStart(2, "0");
    const inHours = timer.dataset.inHours.replace("{hours}", hours).replace("{minutes}", minutes);
    timer.textContent = hours ? inHours : `${minutes}:${seconds}`;
    timer.toggleAttribute("data-ended", left === 0);
  }
}

function isBeingUsed(region) {
  const isInUse = (field) =>
    field === document.activeElement ||
    field.value !== field.defaultValue ||
    field.checked !== field.defaultChecked ||
    field.hasAttribute("aria-invalid");
  const fields = [...region.querySelectorAll("input:not([type=hidden]), textarea")];
  const selection = getSelection();
  return fields.some(isInUse) || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

document.addEventListener("htmx:configRequest", (event) => {
  const region = event.detail.elt;
  if (!region.matches("[data-live]")) return;
  if (document.hidden || isBeingUsed(region)) event.preventDefault();
  // A countdown that ran out may have been extended, which the page's version does not show.
  if (document.querySelector("[data-ended]")) delete event.detail.parameters.v;
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const region = event.detail.target;
  if (region.matches("[data-live]") && isBeingUsed(region)) event.detail.shouldSwap = false;
});

// When a session ends, a page goes to the sign-in form, unless that would lose what was typed.

function signedOut() {
  const notice = document.getElementById("signed-out");
  const fields = [...document.querySelectorAll("input:not([type=hidden]), textarea")];
  const isTyped = (field) => field.type !== "checkbox" && field.value !== field.defaultValue;
  if (!notice || !fields.some(isTyped)) return location.replace(location.href.split("#")[0]);
  if (!notice.hidden) return;
  notice.hidden = false;
  notice.scrollIntoView({ block: "nearest" });
}

// Signing in renews the CSRF token, which this page's forms must then carry.
async function resume() {
  const notice = document.getElementById("signed-out");
  if (notice?.hidden !== false || document.hidden) return;
  const request = { redirect: "manual", headers: { "HX-Request": "true" } };
  const response = await fetch(notice.dataset.ask, request).catch(() => null);
  const page = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
  const fresh = page.querySelector("[name=csrfmiddlewaretoken]");
  if (!fresh) return;
  for (const stale of document.getElementsByName(fresh.name)) stale.value = fresh.value;
  notice.hidden = true;
}

document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (!event.detail.xhr.getResponseHeader("Desk-Signed-Out")) return;
  event.preventDefault();
  signedOut();
});
document.addEventListener("submit", (event) => {
  if (document.getElementById("signed-out")?.hidden !== false) return;
  event.preventDefault();
  event.stopPropagation();
  document.querySelector("#signed-out a").focus();
}, { capture: true });
document.addEventListener("desk:signed-out", signedOut);
document.addEventListener("visibilitychange", resume);
setInterval(resume, 3000);

document.addEventListener("htmx:afterSwap", tick);
setInterval(tick, 500);
tick();
