// Keeps a page up to date. The server renders and escapes everything: this file
// only moves its nodes, and never turns text into markup.
"use strict";
const REFRESH_MS = 1500, HIDDEN_REFRESH_MS = 15000, SETTLE_MS = 800, ROWS_WANTED = 50, SEARCH_ROUNDS = 25;
const relative = new Intl.RelativeTimeFormat("en", {style: "long"});
const served = new Map([...document.querySelectorAll("[data-live]")].map(region => [region.id, region.outerHTML]));

function load(url) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), {responseType: "document", timeout: 30000, onerror: reject, ontimeout: reject});
    request.onload = () => resolve(request);
    request.open("GET", url);
    request.send();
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

// A button that has just appeared or moved must not take a click meant for something else.
function settle() {
  document.body.classList.add("settling");
  setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
}

// terms names what a region's Approve button would sign.
const terms = region => [...region.querySelectorAll("[name=head], [name=gained]")].slice(0, 2).map(input => input.value).join();

function update(fresh) {
  const current = document.getElementById(fresh.id), html = fresh.outerHTML;
  const inUse = current?.querySelector("details[open], input:focus, input[name=indeterminate]:checked");
  if (served.get(fresh.id) === html && !current?.classList.contains("gone") || inUse) return;
  served.set(fresh.id, html);
  if (!current) return document.getElementById(fresh.parentElement.id)?.append(fresh);
  const focused = current.contains(document.activeElement), height = current.offsetHeight;
  const changed = terms(current) !== "" && terms(fresh) !== "" && terms(current) !== terms(fresh);
  fresh.classList.toggle("changed", changed || current.classList.contains("changed"));
  current.replaceWith(fresh);
  if (changed || fresh.matches("[data-list] > *") && fresh.offsetHeight !== height) settle();
  if (focused) fresh.focus({preventScroll: true});
}

// New items go last and answered ones stay in place, so nothing shifts under a finger.
function merge(page) {
  document.title = page.title;
  for (const item of document.querySelectorAll("[data-list] > :not(.gone)")) {
    if (!page.getElementById(item.id)) Object.assign(item, {inert: true}).classList.add("gone");
  }
  page.querySelectorAll("[data-live]").forEach(update);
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
if (location.search.includes("done=")) history.replaceState(null, "", location.pathname);
if (served.size) keepFresh();
if (document.getElementById("found")) keepSearching(document.getElementById("found"));
addEventListener("focusin", event => offerNames(event.target));
addEventListener("change", event => event.target.matches("[data-submit]") && event.target.form.requestSubmit());
addEventListener("submit", event => {
  const form = event.target;
  if (form.classList.contains("sent") || form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  else form.classList.add("sent");
});
addEventListener("pageshow", () => document.querySelectorAll(".sent").forEach(form => form.classList.remove("sent")));
