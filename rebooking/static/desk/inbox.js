// Saves a conversation's form as it is filled in. Without this, any button saves it.

(() => {
  const form = document.getElementById("answer");
  if (!form) return;
  const status = document.getElementById("saved");
  const [SOON, RETRY] = [400, 3000];
  let timer = null;
  let saving = null;
  let isUnsaved = false;
  let isLeaving = false;

  function typed() {
    const fields = new FormData(form);
    fields.delete("receipt");
    return new URLSearchParams(fields);
  }

  function saveIn(delay) {
    timer ??= setTimeout(() => {
      timer = null;
      if (saving) saveIn(SOON);
      else if (isUnsaved && !isLeaving) saving = save().finally(() => (saving = null));
    }, delay);
  }

  async function save() {
    isUnsaved = false;
    const request = { method: "POST", body: typed(), signal: AbortSignal.timeout(5000) };
    const response = await fetch(form.dataset.save, request).catch(() => null);
    if (response?.redirected) document.dispatchEvent(new Event("desk:signed-out"));
    if (response?.status === 204) {
      status.textContent = "Saved";
    } else {
      status.textContent = "Not saved yet. Keep this page open.";
      isUnsaved = true;
      saveIn(RETRY);
    }
  }

  document.addEventListener("input", (event) => {
    if (event.target.form !== form) return;
    [isUnsaved, isLeaving] = [true, false];
    saveIn(SOON);
  });

  // A save that arrived after Send would bring the sent words back, so it goes first.
  form.addEventListener("submit", (event) => {
    isLeaving = true;
    if (!saving) return;
    event.preventDefault();
    const { id } = event.submitter; // A poll may replace the button meanwhile.
    saving.then(() => form.requestSubmit(document.getElementById(id) ?? event.submitter));
  });

  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.repeat) return;
    if ((event.ctrlKey || event.metaKey) && event.target.matches("#text, [name=overrule]")) {
      event.preventDefault();
      document.getElementById("send").click();
    } else if (event.target.matches("input")) {
      event.preventDefault();
      event.target.closest("[data-enter]")?.querySelector("button").click();
    }
  });

  // The timeline may be out of sight while they are ticking flights.
  const seen = () => `${form.elements.seen.value} ${form.elements.seen_handover.value}`;
  const seenAtFirst = seen();
  document.addEventListener("htmx:afterSwap", () => {
    document.getElementById("arrived").hidden = seen() === seenAtFirst;
  });

  addEventListener("beforeunload", () => {
    if ((isUnsaved || saving) && !isLeaving) navigator.sendBeacon(form.dataset.save, typed());
  });
})();
