// Guards the buttons that approve, merge or delegate, which are marked data-approves. Only a click, a tap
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
  const button = event.target.matches("[data-approves]") ? event.target : approveButtonOf(event.target.form);
  const presses = event.key === "Enter" || event.key === " " && event.target.matches("button");
  if (!button || !presses || event.target.matches("textarea, [data-declines]")) return;
  event.preventDefault();
  if (event.type !== "keydown" || event.repeat) return;
  const confirms = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.altKey;
  if (confirms) button.click();
  else say(APPROVE_HINT, "info");
}

// objectionTo says why a press of Approve or Merge does not count, if it does not.
function objectionTo(form, button) {
  if (!button?.matches("[data-approves]")) return APPROVE_HINT;
  if (form.closest(".outdated")) return "This has changed. Press “Show the change”, and read it again.";
  if (form.closest(".settling")) return "That button has only just appeared or moved. Press it again if you meant it.";
}

function guardForm(event) {
  const form = event.target;
  if (form.closest(".gone")) return event.preventDefault();
  const objection = approveButtonOf(form) && !event.submitter?.matches("[data-declines]") && objectionTo(form, event.submitter);
  if (!objection) return;
  event.preventDefault();
  say(objection, "warn");
}

for (const type of ["keydown", "keypress", "keyup"]) addEventListener(type, guardKey, true);
addEventListener("submit", guardForm, true);
// A browser cannot point out a wrong value in a closed panel.
addEventListener("invalid", event => event.target.closest("details")?.setAttribute("open", ""), true);
