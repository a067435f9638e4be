// This file fetches the page again every few seconds. merge.js puts it on the screen, and stale.js says when that has failed.

import { mergePage, pointerReleased } from "./merge.js";
import { noteFailure, noteFresh, watchAge } from "./stale.js";

const timeoutMs = 15_000;
// A hidden tab still refreshes, because its title names the worst finding.
const hiddenPeriodMs = 15_000;

// These are the data attributes of #page in the latest reply.
let latest = { ...document.getElementById("page").dataset };
let timer;
let request;

export function startRefreshing() {
  noteFresh(performance.timeOrigin, latest);
  watchAge();
  scheduleRefresh(performance.timeOrigin);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) refresh();
  });
}

// refresh replaces any refresh that is under way. With keepOrder false, lists are sorted anew even while they are in use.
export async function refresh({ keepOrder = true } = {}) {
  clearTimeout(timer);
  request?.abort();
  request = new AbortController();
  const { signal } = request;
  const askedAt = Date.now();
  try {
    const fetched = await fetchPage(signal);
    await pointerReleased();
    if (signal.aborted) return;
    show(fetched, keepOrder);
    noteFresh(askedAt, latest);
  } catch (error) {
    if (signal.aborted) return;
    console.warn("cannot refresh the page:", error);
    noteFailure();
  }
  scheduleRefresh(askedAt);
}

// The period counts from the last request, so that a slow network does not make the page older than it must be.
function scheduleRefresh(lastAskedAt) {
  const periodMs = document.hidden ? hiddenPeriodMs : Number(latest.period);
  const remainingMs = periodMs - Math.abs(Date.now() - lastAskedAt);
  timer = setTimeout(refresh, Math.max(remainingMs, periodMs / 4));
}

async function fetchPage(signal) {
  // The origin has no user name or password, which fetch would refuse.
  const url = location.origin + location.pathname + location.search;
  const reply = await fetch(url, { cache: "no-store", signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]) });
  const fetched = new DOMParser().parseFromString(await reply.text(), "text/html");

  // The status code does not tell: truelag's own page is a 404 once its server has left, and a proxy's login page is a 200.
  const made = fetched.getElementById("page")?.dataset.made;
  if (!made || !fetched.getElementById("footer")) throw new Error(`the reply (${reply.status}) is not truelag's page`);
  if (made === latest.made) throw new Error("a cache has sent the same page again");
  return fetched;
}

function show(fetched, keepOrder) {
  const data = { ...fetched.getElementById("page").dataset };
  if (data.version !== latest.version) {
    location.reload();
    throw new Error("truelag has been upgraded, and its page needs other scripts");
  }
  mergePage(fetched, keepOrder);
  document.title = fetched.title;
  latest = data;
}
