// Keyboard shortcuts. None of them approves anything: Enter on the focused button does.
"use strict";
let going = false;

function move(step) {
  const items = [...document.querySelectorAll("[data-item]:not(.gone)")];
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

function reach(key) {
  const control = (document.activeElement.closest("[data-item]") ?? document).querySelector(`[data-key="${key}"]:not(.gone *)`);
  if (!control?.matches("summary")) return control?.focus();
  control.parentElement.open = true;
  control.parentElement.querySelector("input:not([type=hidden])").focus();
}

const shortcuts = {
  j: () => move(1), k: () => move(-1), a: reach, l: reach, r: reach, t: switchTheme,
  g: () => going = true,
  "/": () => document.querySelector("[type=search]")?.focus(),
  "?": () => document.getElementById("keys").togglePopover(),
};

addEventListener("keydown", event => {
  const target = event.target, wasGoing = going;
  going = false;
  if (event.key === "Escape") {
    const open = target.closest("details[open]");
    if (open) Object.assign(open, {open: false}).querySelector("summary").focus();
  } else if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) {
    return;
  } else if (wasGoing) {
    [...document.querySelectorAll("[data-go]")].find(link => link.dataset.go === event.key)?.click();
  } else if (event.key === "Enter" && target.matches("[data-item]")) {
    target.querySelector("[data-open]")?.click();
  } else if (Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key](event.key);
  }
});
document.getElementById("theme")?.addEventListener("click", switchTheme);
document.querySelector("nav [aria-current]")?.scrollIntoView({block: "nearest", inline: "center"});
