// Keeps a page up to date. The server renders and escapes everything: this file
// only moves its nodes, and never turns text into markup.
"use strict";
const REFRESH_MS = 1500, HIDDEN_REFRESH_MS = 15000, ROWS_WANTED = 50, SEARCH_ROUNDS = 25;
const relative = new Intl.RelativeTimeFormat("en", {style: "long"});
const served = new Map([...document.querySelectorAll("[data-live]")].map(region => [region.id, region.outerHTML]));

// load fetches a page, or posts a form's fields to it.
function load(url, fields) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), {responseType: "document", timeout: 30000, onerror: reject, ontimeout: reject});
    request.onload = () => resolve(request);
    request.open(fields ? "POST" : "GET", url);
    request.send(fields);
  });
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime), seconds = (date - Date.now()) / 1000;
    const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(seconds) >= size) ?? [];
    const text = "clock" in time.dataset ? date.toLocaleTimeString([], {hour12: false})
      : unit ? relative.format(Math.round(seconds / size), unit) : seconds > 5 ? "in under a minute" : "just now";
    if (time.textContent !== text) Object.assign(time, {textContent: text, title: date.toLocaleString()});
  }
}

// terms names what a region's buttons would approve, merge or reject.
const terms = region => [...region.querySelectorAll("[name=head], [name=gained]")].slice(0, 2).map(input => input.value).join();

const isEdited = input => input.type === "checkbox" ? input.checked !== input.defaultChecked : input.value !== input.defaultValue;

function isInUse(region) {
  return region.querySelector("details[open], input:focus") !== null || [...region.querySelectorAll("input")].some(isEdited);
}

// isAttended reports whether the pointer or the focus is among the buttons that a new version of a region could move or change.
function isAttended(region) {
  const area = region.closest("[data-list]") ?? region.querySelector(".standing") ?? region;
  return area.matches(":hover, :focus-within");
}

const heightOf = region => region.getBoundingClientRect().height;

function heightInPlaceOf(current, fresh) {
  current.after(fresh);
  showTimes();
  const height = heightOf(fresh);
  fresh.remove();
  return height;
}

function update(fresh) {
  const current = document.getElementById(fresh.id), html = fresh.outerHTML;
  if (!current) return append(fresh, html);
  if (current.classList.contains("answered")) return;
  current.classList.remove("gone");
  if (served.get(fresh.id) === html) return;

  const changed = terms(current) !== "" && terms(fresh) !== "" && terms(current) !== terms(fresh);
  fresh.classList.toggle("changed", changed || current.classList.contains("changed"));
  const movesCards = current.matches("[data-list] > *") && heightInPlaceOf(current, fresh) !== heightOf(current);
  if (!isInUse(current) && !((changed || movesCards) && isAttended(current))) return replace(current, fresh, html);
  if (changed) {
    current.classList.add("outdated");
    current.showChange = () => replace(current, fresh, html);
  }
}

function append(fresh, html) {
  const list = document.getElementById(fresh.parentElement.id);
  if (!list) return;
  served.set(fresh.id, html);
  list.append(fresh);
  addToTabOrder(fresh);
  settle(fresh);
}

// buttonsOf says where the enabled buttons that approve are, and what they would sign.
function buttonsOf(region) {
  const places = [...region.querySelectorAll("[data-approves]")].map(button => button.getBoundingClientRect().top + button.value);
  return places.join() + terms(region);
}

// keepEdits carries over a reason, and what was cut from a request, in an open panel.
function keepEdits(current, fresh) {
  for (const input of [...current.querySelectorAll("details input")].filter(isEdited)) {
    const isSame = other => other.name === input.name && (input.type !== "checkbox" || other.value === input.value);
    const twin = [...fresh.querySelectorAll("details input")].find(isSame);
    if (!twin) continue;
    Object.assign(twin, {value: input.value, checked: input.checked});
    twin.closest("details").open = true;
  }
}

function replace(current, fresh, html) {
  const regions = [...document.querySelectorAll("[data-live]")], before = regions.map(buttonsOf);
  const focused = current.contains(document.activeElement), settling = current.classList.contains("settling");
  keepEdits(current, fresh);
  served.set(fresh.id, html);
  current.replaceWith(fresh);
  addToTabOrder(fresh);
  showTimes();
  if (settling) settle(fresh);
  regions[regions.indexOf(current)] = fresh;
  regions.filter((region, i) => buttonsOf(region) !== before[i]).forEach(settle);
  if (focused) (fresh.querySelector(".standing") ?? fresh).focus({preventScroll: true});
}

// leave fades a card. It keeps its place and the focus, so that a click or a word meant for it goes nowhere else.
function leave(card, why) {
  card.classList.add("gone");
  card.dataset.why = why;
}

// New cards go last and answered ones stay in place, so nothing shifts under a finger.
function merge(page) {
  document.title = page.title;
  for (const card of document.querySelectorAll("[data-list] > :not(.gone)")) {
    if (!page.getElementById(card.id)) leave(card, "No longer in this list");
  }
  page.querySelectorAll("[data-live]").forEach(update);
}

// answerInPlace sends a card's form without loading the page again, which would put the next card under the pointer.
async function answerInPlace(id, form, button) {
  const reply = await load(form.action, new URLSearchParams(new FormData(form, button))).catch(() => null);
  const textOf = part => reply?.response?.getElementById(part)?.textContent;
  form.classList.remove("sent");
  if (reply?.status === 401) return location.reload();
  if (!textOf("done")) return say(textOf("problem") ?? "The daemon did not answer. Open the request to see how it stands.", "bad");
  const card = document.getElementById(id); // a refresh may have replaced it meanwhile
  card.classList.add("answered");
  leave(card, textOf("done"));
  say(textOf("done"), "good");
  if (card.contains(document.activeElement)) card.focus({preventScroll: true});
}

function submit(event) {
  const form = event.target, card = form.closest("[data-list] > *");
  if (event.defaultPrevented) return;
  if (form.classList.contains("sent") || form.dataset.confirm && !confirm(form.dataset.confirm)) return event.preventDefault();
  form.classList.add("sent");
  if (!card) return;
  event.preventDefault();
  answerInPlace(card.id, form, event.submitter);
}

async function refresh() {
  const reply = await load(location.href).catch(() => null);
  document.getElementById("offline").hidden = reply !== null && reply.status < 500;
  if (reply?.status === 200) merge(reply.response);
  else if (reply && reply.status < 500) return location.reload();
  showTimes();
}

async function keepFresh() {
  for (let last = Date.now(); ;) {
    await new Promise(resolve => setTimeout(resolve, REFRESH_MS));
    if (document.hidden && Date.now() - last < HIDDEN_REFRESH_MS) continue;
    await refresh();
    last = Date.now();
  }
}

// Each request searches a bounded stretch of the ledger. This asks for the next until the table is full.
async function keepSearching(rows) {
  for (let round = 0; round < SEARCH_ROUNDS && rows.children.length < ROWS_WANTED; round++) {
    const older = document.getElementById("older");
    if (!older) return;
    older.textContent = "Searching older decisions…";
    const {response} = await load(older.href);
    rows.append(...response.getElementById("found").children);
    document.getElementById("reach").replaceWith(response.getElementById("reach"));
    showTimes();
  }
}

async function offerNames(input) {
  if (!input.list || input.list.children.length) return;
  const {response} = await load("/names/" + input.name);
  input.list.replaceChildren(...response.querySelectorAll("main option"));
}

showTimes();
addToTabOrder(document);
if (location.search.includes("done=")) history.replaceState(null, "", location.pathname);
if (served.size) keepFresh();
if (document.getElementById("found")) keepSearching(document.getElementById("found"));
addEventListener("focusin", event => offerNames(event.target));
addEventListener("change", event => event.target.matches("[data-submit]") && event.target.form.requestSubmit());
addEventListener("submit", submit);
addEventListener("click", event => event.target.matches(".show-change") && event.target.closest("[data-live]").showChange());
addEventListener("pageshow", () => document.querySelectorAll(".sent").forEach(form => form.classList.remove("sent")));
