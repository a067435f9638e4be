// This file merges a new page into the one on the screen, without disturbing what the user is doing.
// Idiomorph keeps each element that is still there, and with it the focus and the scroll position. Three rules add to that:
//
//   - Nothing changes while a button or a finger is down.
//   - A list that is in use keeps its order. New items go to its end, and those that have gone turn grey.
//   - Selected text stays as it is. It turns grey if it is out of date.

// A pointer that has rested for longer no longer holds a list, so that a screen on the wall stays sorted.
const attentionMs = 30_000;

let lastInputAt = 0;
let press = null; // While the pointer is down, this has a promise of its release.

function release() {
  // The click comes after the release, and must still find its target.
  if (press) setTimeout(press.resolve);
  press = null;
}

function listen(type, listener) {
  addEventListener(type, listener, { capture: true, passive: true });
}

listen("pointerdown", (event) => {
  if (event.button === 0) press ??= Promise.withResolvers();
});
listen("pointerup", release);
listen("pointercancel", release);
listen("pointermove", (event) => {
  if (event.buttons === 0) release(); // The button was let go outside the page.
});
for (const type of ["pointerdown", "pointermove", "keydown", "wheel", "focusin"]) {
  listen(type, () => (lastInputAt = Date.now()));
}

export async function pointerReleased() {
  while (press) await press.promise;
}

export function mergePage(fetched, keepOrder) {
  const page = document.getElementById("page");
  const selected = selectedElement(page);
  if (keepOrder) {
    for (const list of page.querySelectorAll("[data-list]")) {
      if (isInUse(list, selected)) keepOrderOf(list, fetched);
    }
  }
  Idiomorph.morph(page, fetched.getElementById("page"), {
    callbacks: {
      beforeNodeMorphed: (old, fresh) => mayMorph(old, fresh, selected),
      beforeNodeRemoved: (old) => mayRemove(old, selected),
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
}

// selectedElement returns the smallest element that holds all the selected text, or null.
function selectedElement(page) {
  const selection = getSelection();
  if (selection.rangeCount === 0 || selection.getRangeAt(0).collapsed) return null;
  const holder = selection.getRangeAt(0).commonAncestorContainer;
  const element = holder instanceof Element ? holder : holder.parentElement;
  return element.contains(page) ? page : element;
}

function isInUse(list, selected) {
  const isAttended = Date.now() - lastInputAt < attentionMs;
  return list.contains(selected) || (isAttended && list.matches(":hover, :focus-within"));
}

// keepOrderOf changes the fetched copy of a list, so that it starts with the items that are on the screen.
function keepOrderOf(list, fetched) {
  const itemsOnScreen = [...list.children].map((item) => fetched.getElementById(item.id) ?? goneCopy(item, fetched));
  fetched.getElementById(list.id)?.prepend(...itemsOnScreen);
}

function goneCopy(item, fetched) {
  const copy = fetched.importNode(item, true);
  copy.classList.add("gone");
  return copy;
}

function mayMorph(old, fresh, selected) {
  if (old === selected) {
    if (!old.isEqualNode(fresh)) old.classList.add("held");
    return false;
  }
  if (old.localName === "lag-chart") {
    old.dataset.history = fresh.dataset.history; // A chart draws its own children.
    return false;
  }
  const isUsersInput = old.id === "filter" || old.matches?.("details[open] form");
  return !isUsersInput;
}

function mayRemove(old, selected) {
  if (!old.contains(selected)) return true;
  old.classList.add("held");
  return false;
}
