// The review screens' keys, saving an edit as it is typed, and ticking the rows of a group.

const SAVE_AFTER = 500;
const ASK_EVERY = 4000;
// A second press, meant for the draft before, must not send this one unread.
const DEAF_FOR = 350;
// Many words begin with these, so the key after one says whether it was meant as a shortcut.
const KEYS_TO_CONFIRM = ["s", "t"];

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const form = document.querySelector("[data-keep]");
const box = byId("text");
const translation = byId("translation");
const typed = () => JSON.stringify([box?.value, translation?.value]);
const reasons = byId("reasons");
const group = document.querySelector("[data-renew]");
const ticks = [...(group?.querySelectorAll("[name=ticked]") ?? [])];

// Keys

// A Latin letter is what the key says, wherever the layout puts it. Other scripts go by position,
// and so do digits, which some layouts type only with Shift.
function keyOf({ key, code }) {
  const [, digit] = code.match(/^(?:Digit|Numpad)(\d)$/) ?? [];
  if (digit || /^[a-z\d]$/i.test(key)) return digit ?? key.toLowerCase();
  return /^\p{L}$/u.test(key) ? code.match(/^Key(.)$/)?.[1].toLowerCase() : undefined;
}

function targetOf(key) {
  const target = (reasons?.open ? reasons : document).querySelector(`[data-key="${key}"]`);
  return target?.checkVisibility({ visibilityProperty: true }) ? target : null;
}

function edit(letters = "") {
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
  if (!letters) return;
  box.setRangeText(`${/\s$/.test(box.value) ? "" : " "}${letters}`, box.value.length, box.value.length, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function press(key) {
  if (key === "e" && form && !reasons.open) edit();
  else if (group && key in ROW_KEYS) ROW_KEYS[key]();
  else if (targetOf(key)) targetOf(key).click();
  else return false;
  return true;
}

const keyQuestion = byId("key-question");
let held = ""; // A key that is yet to be confirmed.
let heldLetter = ""; // What it typed, which may be a capital or in another script.
let isPaused = false; // Whether words were typed on a page that has no box for them.

function ask(text = "", key = "") {
  [held, isPaused] = [key, Boolean(text && !key)];
  if (keyQuestion) keyQuestion.textContent = text;
}

// Take a character that was typed outside any box, as a shortcut or as the start of an edit.
function hear(event) {
  const [key, before] = [keyOf(event), held];
  if (isPaused) return true;
  ask();
  if (before && key === before) return press(key);
  if (before && /\d/.test(key)) return press(before) && press(key); // Send, and then the reason.
  if (reasons?.open || !keyQuestion) return press(key);
  if (event.key === " " && !before) return false;

  const isInAWord = before || (form && event.shiftKey);
  if (!isInAWord && KEYS_TO_CONFIRM.includes(key) && targetOf(key)) {
    ask(`${targetOf(key).textContent}? Press ${key.toUpperCase()} again, or Enter.`, key);
    heldLetter = event.key;
  } else if (isInAWord || !press(key)) {
    if (form) edit((before && heldLetter) + event.key);
    else ask("Nothing can be typed here. Press Esc to use the keys again.");
  }
  return true;
}

document.addEventListener("focusin", () => ask());
document.addEventListener("pointerdown", () => ask());

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.repeat || !("ready" in root.dataset)) return;
  const hasModifier = event.ctrlKey || event.metaKey;
  if ((held || isPaused) && ["Escape", "Backspace"].includes(event.key)) {
    ask();
  } else if (event.key === "Enter" && (hasModifier || held)) {
    const key = hasModifier ? "s" : held;
    ask();
    if (press(key)) event.preventDefault();
  } else if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
  } else if (!hasModifier && !event.altKey && event.key.length === 1 && "keys" in root.dataset) {
    if (hear(event)) event.preventDefault();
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

// As `review.translated.is_same` compares texts: line breaks count, and spaces do not.
const words = (text) => text.trim().replace(/[^\S\n]+/g, " ").replace(/ ?\n ?/g, "\n").replace(/\n{3,}/g, "\n\n");
let isLeaving = false;

function askForReasonFirst(event) {
  const action = event.submitter?.name === "action" && event.submitter.value;
  const isTranslationEdited = translation && words(translation.value) !== words(translation.dataset.draft);
  const isEdited = words(box.value) !== words(form.dataset.draft) || isTranslationEdited;
  const isKnown = form.querySelector("input[name=reason]").value;
  // The checks' refusal comes first, since mending the edit may change what was wrong.
  const isStopped = typed() === saved && form.elements.overruled && !form.elements.overrule?.value;
  const needsReason = action === "reject" || (action === "send" && isEdited && !isKnown && !isStopped);
  if (needsReason && !isLeaving) {
    event.preventDefault();
    form.elements.pending.value = action;
    reasons.close();
    reasons.showModal();
  } else {
    leaveOnce(event);
  }
}

function leaveOnce(event) {
  if (isLeaving) return event.preventDefault();
  isLeaving = true;
  setTimeout(() => (isLeaving = false), ASK_EVERY); // In case the page never goes.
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
    if (isClosed) reasons.close();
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

function watchForActivity() {
  for (const sign of ["keydown", "input", "pointermove", "pointerdown", "wheel"]) {
    document.addEventListener(sign, () => (isActive = true), { passive: true });
  }
}

function watchTheEditor() {
  byId("marked").hidden = false;
  byId("never-mind").hidden = false;
  byId("never-mind").addEventListener("click", () => reasons.close());
  form.addEventListener("submit", askForReasonFirst);
  box.addEventListener("input", () => {
    byId("marked").textContent = `${box.value}\n`; // Unmarked, until it has been checked again.
    saveSoon();
  });
  translation?.addEventListener("input", saveSoon);
  watchForActivity();
  setInterval(() => document.hidden || keep(), ASK_EVERY);
  addEventListener("pagehide", () => {
    if (!isLeaving && typed() !== saved) navigator.sendBeacon(form.dataset.keep, news());
  });
}

// A group

const rowInFocus = () => ticks.findIndex((tick) => tick.closest("li").contains(document.activeElement));

function moveBy(step) {
  const tick = ticks[Math.max(0, Math.min(ticks.length - 1, rowInFocus() + step))];
  tick.focus({ preventScroll: true });
  tick.closest("li").scrollIntoView({ block: "nearest" });
}

const ROW_KEYS = { j: () => moveBy(1), k: () => moveBy(-1), x: () => ticks[rowInFocus()]?.click() };

function countTicks() {
  const ticked = ticks.filter((tick) => tick.checked).length;
  const rest = ticked < ticks.length ? " The rest will wait to be read one at a time." : "";
  byId("ticked").textContent = `${ticked} of ${ticks.length} ticked.${rest}`;
}

function watchTheGroup() {
  countTicks();
  group.addEventListener("change", countTicks);
  group.addEventListener("keydown", (event) => {
    if (!ticks.includes(event.target)) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) moveBy(step);
    if (step || event.key === "Enter") event.preventDefault(); // Enter would send the form.
  });
  watchForActivity();
  setInterval(() => {
    if (!isActive || isLeaving || document.hidden) return;
    isActive = false;
    fetch(group.dataset.renew, { method: "POST", body: new FormData(group) }).catch(() => {});
  }, ASK_EVERY);
  group.addEventListener("submit", leaveOnce);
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
if (group) watchTheGroup();
offerKeys();
