// Old figures must never pass for present ones. This file turns the page grey, and says so, as soon as a refresh fails or is late.

const missedRefreshes = 3;
// A browser may wake a hidden tab only once a minute.
const hiddenLimitMs = 90_000;
const titleMark = "Stale · ";

const banner = document.getElementById("stale");
const alertText = banner.querySelector("[role=alert]");
const ageText = document.getElementById("stale-age");

let shown; // when the page on the screen was asked for, its clock time, and its period
let hasFailed = false;

export function noteFresh(askedAt, { clock, period }) {
  shown = { askedAt, clock, periodMs: Number(period) };
  hasFailed = false;
  update();
}

export function noteFailure() {
  hasFailed = true;
  update();
}

export function watchAge() {
  setInterval(update, 1000);
  document.addEventListener("visibilitychange", update);
  // Until this class is set, style.css turns the page grey by itself after a few seconds.
  document.documentElement.classList.add("watched");
}

function update() {
  // The age is negative if this computer's clock has been set back.
  const ageMs = Math.abs(Date.now() - shown.askedAt);
  const limitMs = document.hidden ? hiddenLimitMs : missedRefreshes * shown.periodMs;
  const isStale = hasFailed || ageMs > limitMs;

  document.body.classList.toggle("stale", isStale);
  banner.hidden = !isStale;
  const title = document.title.startsWith(titleMark) ? document.title.slice(titleMark.length) : document.title;
  setIfChanged(document, "title", isStale ? titleMark + title : title);

  // A screen reader repeats an alert whenever it is written. So all that changes is outside it.
  const why = hasFailed ? "truelag does not answer" : "the refresh is late";
  setIfChanged(alertText, "textContent", isStale ? `Stale: this page is from ${shown.clock}.` : "");
  setIfChanged(ageText, "textContent", isStale ? `It is ${Math.round(ageMs / 1000)} s old, because ${why}.` : "");
}

function setIfChanged(object, property, value) {
  if (object[property] !== value) object[property] = value;
}
