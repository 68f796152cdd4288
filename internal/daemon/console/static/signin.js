// A browser sends the sign-in's cookie to every port of the daemon's host, where an agent may be serving a page.
// It keeps local storage apart for each port, so every form also carries a key from there.
"use strict";
addEventListener("formdata", event => {
  if (event.target.method !== "post") return;
  if (!localStorage.getItem("browser-key")) localStorage.setItem("browser-key", crypto.getRandomValues(new Uint32Array(8)).join("-"));
  event.formData.set("browser_key", localStorage.getItem("browser-key"));
}, true);
