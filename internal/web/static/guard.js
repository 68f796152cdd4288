// Guards the buttons that approve or merge, which are marked data-approves. Only a click, a tap
// or Ctrl+Enter presses one, since every other key also occurs in ordinary typing.
"use strict";
const APPROVE_HINT = "To confirm from the keyboard, press Ctrl+Enter (⌘+Enter on a Mac).";
const SETTLE_MS = 800, MESSAGE_MS = 8000;
let messageTimer;

// say shows a message over the page, where it moves nothing.
function say(text, tone) {
  const message = Object.assign(document.getElementById("message"), {textContent: text, className: "notice " + tone});
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.textContent = "", MESSAGE_MS);
}

// Pages keep these buttons out of the Tab order, so that typing cannot reach them where this script does not run.
function addToTabOrder(region) {
  for (const button of region.querySelectorAll("[data-approves]")) button.tabIndex = 0;
}

// settle makes buttons that have just appeared, moved or changed ignore a press that was meant for something else.
function settle(region) {
  region.classList.add("settling");
  clearTimeout(region.settleTimer);
  region.settleTimer = setTimeout(() => region.classList.remove("settling"), SETTLE_MS);
}

const approveButtonOf = form => form?.querySelector("[data-approves]");

function guardKey(event) {
  const button = approveButtonOf(event.target.form);
  const presses = event.key === "Enter" || event.key === " " && event.target.matches("button");
  if (!button || !presses) return;
  event.preventDefault();
  if (event.type !== "keydown" || event.repeat) return;
  const confirms = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.altKey;
  if (confirms) button.click();
  else say(APPROVE_HINT, "info");
}

function guardForm(event) {
  const form = event.target;
  if (form.closest(".gone")) {
    event.preventDefault();
  } else if (!approveButtonOf(form)) {
    return;
  } else if (!event.submitter?.matches("[data-approves]") || form.closest(".settling")) {
    event.preventDefault();
  } else if (form.closest(".outdated")) {
    event.preventDefault();
    say("This has changed. Press “Show the change”, and read it again.", "warn");
  }
}

for (const type of ["keydown", "keypress", "keyup"]) addEventListener(type, guardKey, true);
addEventListener("submit", guardForm, true);
// A browser cannot point out a wrong value in a closed panel.
addEventListener("invalid", event => event.target.closest("details")?.setAttribute("open", ""), true);
