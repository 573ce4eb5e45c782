// The review screen's keys, and saving an edit as it is typed.

const SAVE_AFTER = 500;
const ASK_EVERY = 4000;
// A second press, meant for the draft before, must not send this one unread.
const DEAF_FOR = 350;

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const form = document.querySelector("[data-keep]");
const box = byId("text");
const translation = byId("translation");
const typed = () => JSON.stringify([box?.value, translation?.value]);
const categories = byId("categories");

// Keys

// A Latin letter is what the key says, wherever the layout puts it. Other scripts go by position,
// and so do digits, which some layouts type only with Shift.
function keyOf({ key, code }) {
  const [, digit] = code.match(/^(?:Digit|Numpad)(\d)$/) ?? [];
  if (digit || /^[a-z\d]$/i.test(key)) return digit ?? key.toLowerCase();
  return /^\p{L}$/u.test(key) ? code.match(/^Key(.)$/)?.[1].toLowerCase() : undefined;
}

function press(key) {
  const asking = categories?.open ? categories : null;
  if (key === "e" && form && !asking) {
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
    return true;
  }
  const target = (asking ?? document).querySelector(`[data-key="${key}"]`);
  const isShown = target?.checkVisibility({ visibilityProperty: true });
  if (isShown) target.click();
  return isShown;
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.repeat || !("ready" in root.dataset)) return;
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && hasModifier && press("s")) event.preventDefault();
  } else if (!hasModifier && !event.altKey && "keys" in root.dataset) {
    const key = keyOf(event);
    if (key && press(key)) event.preventDefault();
  }
});

function offerKeys() {
  const choice = byId("use-keys");
  root.toggleAttribute("data-keys", localStorage.getItem("review keys") !== "off");
  setTimeout(() => (root.dataset.ready = ""), DEAF_FOR);
  if (!choice) return;
  choice.checked = "keys" in root.dataset;
  choice.parentElement.hidden = false;
  choice.addEventListener("change", () => {
    root.toggleAttribute("data-keys", choice.checked);
    localStorage.setItem("review keys", choice.checked ? "on" : "off");
  });
}

// Deciding

const words = (text) => text.trim().split(/\s+/).join(" ");
let isLeaving = false;

function askForCategoryFirst(event) {
  const action = event.submitter?.name === "action" && event.submitter.value;
  const isTranslationEdited = translation && words(translation.value) !== words(translation.dataset.draft);
  const isEdited = words(box.value) !== words(form.dataset.draft) || isTranslationEdited;
  const isKnown = form.querySelector("input[name=category]").value;
  // The checks' refusal comes first, since mending the edit may change what was wrong.
  const isStopped = typed() === saved && form.elements.overruled && !form.elements.overrule?.value;
  if (isLeaving) {
    event.preventDefault();
  } else if (action === "reject" || (action === "send" && isEdited && !isKnown && !isStopped)) {
    event.preventDefault();
    form.elements.pending.value = action;
    categories.close();
    categories.showModal();
  } else {
    isLeaving = true;
    setTimeout(() => (isLeaving = false), ASK_EVERY); // In case the page never goes.
  }
}

// Saving

let saved = typed();
let isActive = false;
let isAsking = false;
let isClosed = false;
let pause;

function news() {
  const body = new FormData(form);
  body.set("is_active", isActive);
  body.set("is_changed", typed() !== saved);
  return body;
}

async function keep() {
  if (isAsking || isLeaving) return;
  const text = typed();
  const body = news();
  [isAsking, isActive] = [true, false];
  try {
    const signal = AbortSignal.timeout(15000);
    const response = await fetch(form.dataset.keep, { method: "POST", body, signal });
    if (response.redirected) document.dispatchEvent(new Event("desk:signed-out"));
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.problem);
    if (!isLeaving) show(answer, text);
  } catch {
    if (typed() !== saved) byId("saved").textContent = "Not saved yet. Trying again.";
  }
  isAsking = false;
  if (typed() !== text) keep();
}

function show({ problem, dropped, is_saved: isSaved, marked, checks, outgoing }, text) {
  if (dropped && byId("last").textContent !== dropped) {
    Object.assign(byId("last"), { textContent: dropped, className: "last dropped" });
  }
  if (problem || isClosed) {
    isClosed = Boolean(problem);
    Object.assign(byId("problem"), { textContent: problem, hidden: !isClosed });
    byId("deciding").hidden = isClosed;
    byId("moving-on").hidden = !isClosed;
    if (isClosed) categories.close();
  }
  if (marked === undefined) return;
  saved = text;
  if (typed() !== text) return;
  byId("saved").textContent = isSaved ? "Saved" : "Not saved";
  byId("marked").innerHTML = marked;
  if (translation) byId("outgoing").innerHTML = outgoing;
  if (!byId("checks").contains(document.activeElement)) byId("checks").innerHTML = checks;
}

function saveSoon() {
  byId("saved").textContent = "";
  clearTimeout(pause);
  pause = setTimeout(keep, SAVE_AFTER);
}

function watchTheEditor() {
  byId("marked").hidden = false;
  byId("never-mind").hidden = false;
  byId("never-mind").addEventListener("click", () => categories.close());
  form.addEventListener("submit", askForCategoryFirst);
  box.addEventListener("input", () => {
    byId("marked").textContent = `${box.value}\n`; // Unmarked, until it has been checked again.
    saveSoon();
  });
  translation?.addEventListener("input", saveSoon);
  for (const sign of ["keydown", "input", "pointermove", "pointerdown", "wheel"]) {
    document.addEventListener(sign, () => (isActive = true), { passive: true });
  }
  setInterval(() => document.hidden || keep(), ASK_EVERY);
  addEventListener("pagehide", () => {
    if (!isLeaving && typed() !== saved) navigator.sendBeacon(form.dataset.keep, news());
  });
}

// A storm's notices and their cards can come after the message that the draft answers.
function showTheQuestion() {
  const thread = byId("so-far");
  const question = [...thread.querySelectorAll(".passenger")].at(-1) ?? thread;
  const top = (element) => element.getBoundingClientRect().top;
  thread.scrollTop += Math.min(0, top(question) - top(thread));
}

if (box) showTheQuestion();
if (form) watchTheEditor();
offerKeys();
