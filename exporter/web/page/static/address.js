// This file changes the page's address without leaving the page, so that the focus and the scroll position stay.

import { refresh } from "./refresh.js";

export function parameter(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

// addressWith returns the present address with some parameters changed. An empty value removes one.
function addressWith(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries({ page: "", ...changes })) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return query.size > 0 ? `?${query}`.replaceAll("%3A", ":") : location.pathname;
}

export function setParameter(name, value) {
  history.replaceState(null, "", addressWith({ [name]: value }));
  refresh({ keepOrder: false });
}

// zoomTo takes Unix times. The browser's Back button undoes it.
export function zoomTo(from, to) {
  const isoTime = (time) => new Date(time * 1000).toISOString().replace(".000", "");
  history.pushState(null, "", addressWith({ span: "", from: isoTime(Math.floor(from)), to: isoTime(Math.ceil(to)) }));
  refresh();
}

addEventListener("popstate", () => refresh());
