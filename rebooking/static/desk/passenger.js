// The passenger's page on a weak signal: typed text survives, and failures are said plainly.

const form = document.getElementById("write");
const box = form.elements.text;
const offline = document.getElementById("offline");
const storageKey = `unsent ${location.pathname}`;
const messageCount = () => Number(document.getElementById("thread").dataset.messages);
const safetyNotice = () => document.getElementById("safety");
const nextFlight = () => document.getElementById("next-flight");
let shown = messageCount();
let hadWarning = Boolean(safetyNotice());
let opened = [];

const showLatest = () => document.getElementById("latest")?.scrollIntoView();

// Storage can be full or forbidden, and the rest of the page must work without it.
function tryStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

const keepText = () => tryStorage((storage) => storage.setItem(storageKey, box.value));

box.value = tryStorage((storage) => storage.getItem(storageKey)) || box.value;
box.addEventListener("input", keepText);
// Only their safety comes before the next flight. With none, a conversation or a card is the news.
if (safetyNotice()) safetyNotice().scrollIntoView({ block: "center" });
else if (!nextFlight() && document.querySelector(".thread > :not(.notice), .thread .offer")) showLatest();

// A refusal comes with the thread and its reason. Any other error page must not replace the thread.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.isError && detail.serverResponse.includes('id="thread"')) detail.shouldSwap = true;
  else if (detail.xhr.status === 400) tell(form.dataset.tooLong);
});

// A busy desk says how long to leave it before asking again. Coming back to the page asks at once.
let quietUntil = 0;
document.addEventListener("htmx:afterOnLoad", ({ detail: { xhr } }) => {
  const seconds = xhr.getResponseHeader("Retry-After") ?? (xhr.status === 204 ? null : 0);
  if (seconds !== null) quietUntil = Date.now() + (seconds - 2) * 1000;
});
document.addEventListener("htmx:configRequest", (event) => {
  const isTimed = event.detail.elt.matches("[data-live]") && !event.detail.triggeringEvent;
  if (isTimed && Date.now() < quietUntil) event.preventDefault();
});

// A refresh must not shut what they have opened.
document.addEventListener("htmx:beforeSwap", () => (opened = [...document.querySelectorAll("details[open]")]));
document.addEventListener("htmx:afterSwap", () => {
  for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  // The language was switched somewhere else, and only the thread has followed.
  if (document.getElementById("thread").lang !== document.documentElement.lang) location.reload();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const { status } = detail.xhr;
  if (status) offline.hidden = status < 500;
  if (detail.requestConfig.elt !== form || status !== 200) return;
  if (box.value === detail.requestConfig.parameters.text) box.value = "";
  keepText();
  form.elements.form_key.value = Math.random().toString(36).slice(2);
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, () => (offline.hidden = false));
}

// A button loses the focus when it is pressed, which would send a screen reader back to the top.
document.addEventListener("htmx:afterSettle", ({ detail: { requestConfig } }) => {
  if (requestConfig?.verb !== "post" || document.activeElement !== document.body) return;
  const latest = document.querySelector("#latest .from");
  const pressed = document.getElementById(requestConfig.triggeringEvent?.submitter?.id);
  (messageCount() === shown ? (pressed ?? latest) : latest)?.focus({ preventScroll: true });
});

document.addEventListener("htmx:afterSettle", ({ detail }) => {
  const warning = hadWarning ? null : safetyNotice();
  hadWarning = Boolean(safetyNotice());
  if (messageCount() === shown && !warning) return;
  shown = messageCount();
  // A notice that arrives by itself must not move Accept from under their thumb.
  const isUnaskedNotice = detail.requestConfig?.verb === "get" && document.querySelector("#latest.notice");
  if (warning) warning.scrollIntoView({ block: "center" });
  else if (!(isUnaskedNotice && nextFlight())) showLatest();
  const news = warning ?? document.querySelector("#latest:not(.passenger) .bubble, .progress");
  const said = { textContent: news?.textContent ?? "", lang: news?.lang || document.documentElement.lang };
  Object.assign(document.getElementById("announcer"), said);
});

function tell(problem) {
  const note = Object.assign(document.createElement("p"), { className: "note bad", role: "alert" });
  note.textContent = problem;
  document.getElementById("problem").replaceChildren(note);
}
