// This file has the controls in the page's header: the filter, the time zone and the theme.

import { parameter, setParameter } from "./address.js";

const typingPauseMs = 150;

export function startControls() {
  startFilter();
  startZoneButton();
  startThemeButton();
}

function startFilter() {
  const filter = document.getElementById("filter");
  let timer;
  filter.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => setParameter("filter", filter.value.trim()), typingPauseMs);
  });
  addEventListener("popstate", () => (filter.value = parameter("filter")));
}

function startZoneButton() {
  if (!parameter("tz") && recall("zone")) setParameter("tz", recall("zone"));

  document.getElementById("zone").addEventListener("click", () => {
    const zone = parameter("tz") ? "" : Intl.DateTimeFormat().resolvedOptions().timeZone;
    remember("zone", zone);
    setParameter("tz", zone);
  });
}

function startThemeButton() {
  const root = document.documentElement;
  root.dataset.theme = recall("theme");

  document.getElementById("theme").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    remember("theme", root.dataset.theme);
  });
}

// Any use of localStorage throws if the browser blocks site data. A choice then lasts only as long as the page.
function recall(name) {
  try {
    return localStorage.getItem(name) ?? "";
  } catch {
    return "";
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(name, value);
  } catch {
    // See recall.
  }
}
