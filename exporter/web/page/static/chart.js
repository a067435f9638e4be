// <lag-chart> draws its data-history attribute, and gives the figures at any moment by pointer, touch and keyboard.
// All charts on a page share one cursor, so that replicas can be compared.

import { zoomTo } from "./address.js";
import { History, formatLag, series } from "./history.js";
import { newPlot } from "./plot.js";

// A shorter drag is a click.
const minDragPixels = 8;

// The cursor is at a Unix time, or is null.
let cursor = null;

const allCharts = () => document.querySelectorAll("lag-chart");

function moveCursor(time) {
  cursor = time;
  for (const chart of allCharts()) chart.showCursor();
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

class LagChart extends HTMLElement {
  static observedAttributes = ["data-history"];

  #history;
  #plot;
  #pointerX = null; // where the mouse rests on this chart
  #dragStartX = null; // where the mouse's button went down
  #readout = element("p", "legend readout");
  #frame = element("div", "frame");
  #resizes = new ResizeObserver(() => this.#resize());

  constructor() {
    super();
    this.#frame.tabIndex = 0;
    this.#frame.role = "slider";
    this.#frame.addEventListener("pointerdown", (event) => this.#onPointerDown(event));
    this.#frame.addEventListener("pointerup", (event) => this.#onPointerUp(event));
    this.#frame.addEventListener("lostpointercapture", () => this.#endDrag());
    this.#frame.addEventListener("pointermove", (event) => this.#onPointer(event));
    this.#frame.addEventListener("pointerleave", (event) => this.#onPointerLeave(event));
    this.#frame.addEventListener("keydown", (event) => this.#onKey(event));
    this.#frame.addEventListener("focus", () => this.#moveTo(cursor ?? this.#history.to));
    this.#frame.addEventListener("blur", (event) => this.#onBlur(event));
  }

  attributeChangedCallback(_name, before, json) {
    if (json === before) return;
    this.#history = new History(json);
    if (!this.#plot) return;
    this.#plot.batch(() => this.#plot.setData(this.#history.columns()));
    // Time moves on under a mouse that rests.
    if (this.#pointerX === null) this.showCursor();
    else moveCursor(this.#timeAt(this.#pointerX));
  }

  connectedCallback() {
    this.#frame.ariaLabel = `Lag of ${this.dataset.name} over time. The arrow keys move the cursor, and Enter zooms in.`;
    this.replaceChildren(this.#readout, this.#frame);
    this.#plot = newPlot(this.#frame, () => this.#history);
    this.#resizes.observe(this.#frame);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    this.#plot.destroy();
    this.#plot = null;
  }

  // A chart that only changes places keeps its plot and its focus.
  connectedMoveCallback() {}

  redraw() {
    this.#plot.redraw(false, true);
  }

  showCursor() {
    const { from, to } = this.#history;
    const isShown = cursor !== null && cursor >= from && cursor <= to;
    this.#readout.replaceChildren(...(isShown ? this.#figuresAt(cursor) : []));
    this.#plot?.setCursor({ left: isShown ? this.#plot.valToPos(cursor, "x") : -10, top: 0 });
  }

  #resize() {
    this.#plot.setSize({ width: this.#frame.clientWidth, height: this.#frame.clientHeight });
  }

  #figuresAt(time) {
    const history = this.#history;
    const step = history.stepAt(time);
    if (!step) return [element("span", "moment", history.clock(time)), " ", element("span", "", "no reading")];

    const isMinute = step.end - step.start >= 60;
    const when = isMinute ? `${history.date(step.start)} ${history.shortClock(step.start)}, peak` : history.clock(step.start);
    const figures = series
      .filter(({ key }) => key !== "heartbeat" || history.has(key))
      .sort((a, b) => (b.key === "lag") - (a.key === "lag"))
      .map(({ key, name, style }) => element("span", style, `${name} `, element("b", "", formatLag(step[key]))));
    const bands = element("span", "split", history.bandNamesAt(time).join(", "));
    return [element("span", "moment", when), ...figures, bands].flatMap((part) => [part, " "]);
  }

  // moveTo also tells a screen reader. A refresh does not, or it would never stop talking.
  #moveTo(time) {
    const { from, to } = this.#history;
    moveCursor(Math.min(Math.max(time, from), to - 1));
    this.#frame.ariaValueMin = from;
    this.#frame.ariaValueMax = to;
    this.#frame.ariaValueNow = Math.floor(cursor);
    this.#frame.ariaValueText = this.#readout.textContent;
  }

  // timeAt prefers the highest step under the pointer. A day has more steps than pixels, and a spike must not slip between two.
  #timeAt(clientX) {
    const x = clientX - this.#plot.over.getBoundingClientRect().left;
    const [from, time, to] = [x - 1, x, x + 1].map((position) => this.#plot.posToVal(position, "x"));
    const here = this.#history.stepAt(time);
    const highest = this.#history.highestStep(from, to);
    const isNarrow = here && here.end - here.start < to - from;
    return isNarrow && here.lag !== null && highest.lag > here.lag ? highest.start : time;
  }

  #onPointer(event) {
    this.#pointerX = event.pointerType === "mouse" ? event.clientX : null;
    this.#moveTo(this.#timeAt(event.clientX));
    if (this.#dragStartX === null) return;
    const [left, right] = this.#draggedOver(event);
    this.#plot.setSelect({ left, width: right - left, top: 0, height: this.#plot.over.clientHeight });
  }

  #onPointerDown(event) {
    if (event.pointerType === "mouse" && event.button === 0) {
      this.#dragStartX = event.clientX;
      this.#frame.setPointerCapture(event.pointerId);
    }
    this.#onPointer(event);
  }

  #onPointerUp(event) {
    if (this.#dragStartX === null) return;
    const [left, right] = this.#draggedOver(event);
    if (right - left >= minDragPixels) zoomTo(this.#plot.posToVal(left, "x"), this.#plot.posToVal(right, "x"));
  }

  #endDrag() {
    this.#dragStartX = null;
    this.#plot?.setSelect({ width: 0, height: 0 });
  }

  // draggedOver returns both ends of a drag, in pixels of the plot. An end outside the plot counts as its nearest edge.
  #draggedOver(event) {
    const { left, width } = this.#plot.over.getBoundingClientRect();
    return [this.#dragStartX, event.clientX].map((x) => Math.min(Math.max(x - left, 0), width)).sort((a, b) => a - b);
  }

  // The cursor stays where a finger has left it, so that the figures can be read.
  #onPointerLeave(event) {
    this.#pointerX = null;
    if (event.pointerType === "mouse") moveCursor(null);
  }

  // The cursor stays if the focus goes on to another chart.
  #onBlur(event) {
    if (!event.relatedTarget?.closest("lag-chart")) moveCursor(null);
  }

  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const history = this.#history;
    const at = cursor ?? history.to;
    const step = history.stepAt(at) ?? { start: at, end: at + 1 };
    const span = history.to - history.from;
    const actions = {
      ArrowLeft: () => this.#moveTo(event.shiftKey ? at - span / 20 : step.start - 1),
      ArrowRight: () => this.#moveTo(event.shiftKey ? at + span / 20 : step.end),
      Home: () => this.#moveTo(history.from),
      End: () => this.#moveTo(history.to),
      p: () => this.#moveTo(history.highestStep(history.from, history.to)?.start ?? at),
      Enter: () => zoomTo(at - span / 8, Math.min(at + span / 8, history.to)),
      Escape: () => moveCursor(null),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    this.#pointerX = null;
    actions[event.key]();
  }
}

customElements.define("lag-chart", LagChart);

// A touch anywhere else puts the cursor away.
addEventListener("pointerdown", (event) => {
  if (!event.target.closest("lag-chart")) moveCursor(null);
});

// A canvas does not follow the theme by itself.
function redrawCharts() {
  for (const chart of allCharts()) chart.redraw();
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawCharts);
new MutationObserver(redrawCharts).observe(document.documentElement, { attributeFilter: ["data-theme"] });
