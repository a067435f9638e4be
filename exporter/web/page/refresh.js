"use strict";

const filter = document.getElementById("filter");
const banner = document.getElementById("stale");
const period = () => Number(document.getElementById("main").dataset.period);

let drawnAt = Date.now();
let obstacle = "";

// A label must match whole, so that env=prod leaves out env=production. Any other word may be a part.
function matches(element, wanted) {
  const words = ` ${element.dataset.words.toLowerCase()} `;
  return wanted.every((word) => words.includes(/.=./.test(word) ? ` ${word} ` : word));
}

function applyFilter() {
  const wanted = filter.value.toLowerCase().split(/\s+/);
  for (const topology of document.querySelectorAll(".topology")) {
    for (const card of topology.querySelectorAll(".card")) {
      card.hidden = !matches(card, wanted);
    }
    // An origin has a chip, and no card.
    const chipMatches = [...topology.querySelectorAll(".chip[data-words]")].some((chip) => matches(chip, wanted));
    topology.hidden = filter.value !== "" && !chipMatches && !topology.querySelector(".card:not([hidden])");
  }
}

async function redraw() {
  const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(10000) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A proxy's error or login page is no answer.
  if (!reply.ok || !page.querySelector("#main[data-live]")) throw new Error(reply.statusText);
  // Someone may be copying a command.
  if (!getSelection().isCollapsed) return "the page is held while text is selected";
  for (const old of document.querySelectorAll("[data-live]")) old.replaceWith(page.getElementById(old.id));
  document.title = page.title;
  drawnAt = Date.now();
  applyFilter();
  return "";
}

async function refresh() {
  if (!document.hidden) obstacle = await redraw().catch(() => "truelag does not answer");
  markStale();
  setTimeout(refresh, document.hidden ? 250 : period());
}

// Old figures must never pass for present ones.
function markStale() {
  const age = Date.now() - drawnAt;
  const stale = age > (obstacle ? 1 : 3) * period();
  document.body.classList.toggle("stale", stale);
  banner.hidden = !stale;
  if (stale) banner.textContent = `Stale: ${obstacle || "waiting for truelag"}. What you see is ${Math.round(age / 1000)} s old.`;
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
});

filter.addEventListener("input", applyFilter);
document.addEventListener("visibilitychange", markStale);
setInterval(markStale, 1000);
setTimeout(refresh, period());
