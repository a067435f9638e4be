// This file tells uPlot how to draw a History.

import { formatLevel, series } from "./history.js";

// chart.css has the same margins, so that the lanes of episodes line up with the plot.
const leftMargin = 40;
const rightMargin = 4;

const hour = 3600;
const levelSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 6, 12, 24, 48, 120, 240, 1200, 12000].map((n) => n * hour)];
const bandOpacity = { unknown: 0.22, anomaly: 0.12 };

// newPlot draws in frame. It asks getHistory at each drawing.
export function newPlot(frame, getHistory) {
  const colour = (name) => () => resolveColour(frame, name);
  const axis = { stroke: colour("muted"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: colour("edge"), width: 1 } };
  const options = {
    width: frame.clientWidth,
    height: frame.clientHeight,
    padding: [8, rightMargin, 0, 0],
    legend: { show: false },
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), getHistory().zone),
    scales: {
      x: { range: () => [getHistory().from, getHistory().to] },
      y: { range: (_, __, highest) => [0, Math.max(1.05 * (highest ?? 0), getHistory().minTop)] },
    },
    axes: [
      { ...axis, size: 22, gap: 4, space: 80, values: (plot, times, _, __, step) => timeLabels(plot, getHistory(), times, step) },
      { ...axis, size: leftMargin, gap: 4, space: 24, incrs: levelSteps, values: (_, levels) => levels.map(formatLevel) },
    ],
    series: [{}, ...series.map(({ style, width }) => ({ stroke: colour(style), width, points: { show: false } }))],
    // chart.js handles a drag, because uPlot's own jumps to an edge when the mouse leaves the plot.
    cursor: { y: false, points: { show: false }, bind: { mousedown: () => null, dblclick: () => null } },
    hooks: { drawAxes: [(plot) => drawBands(plot, getHistory().bands, frame)] },
  };
  return new uPlot(options, getHistory().columns(), frame);
}

// resolveColour returns a colour of style.css in the present theme. A canvas cannot read the variables itself.
function resolveColour(frame, name) {
  frame.style.color = `var(--${name})`;
  return getComputedStyle(frame).color;
}

function timeLabels(plot, history, times, step) {
  const halfLabelWidth = 24;
  const width = plot.bbox.width / uPlot.pxRatio;
  return times.map((time) => {
    if (plot.valToPos(time, "x") > width + rightMargin - halfLabelWidth) return ""; // It would be cut off.
    if (step < 60) return history.clock(time);
    return history.shortClock(time) === "00:00" ? history.date(time) : history.shortClock(time);
  });
}

function drawBands(plot, bands, frame) {
  const { ctx, bbox } = plot;
  const place = (time) => Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width);
  const boxesOf = (kind) =>
    bands.filter((band) => band.kind === kind).map(({ from, to }) => [place(from), bbox.top, place(to) - place(from), bbox.height]);

  ctx.save();
  // The page's own episode is outlined, because its shade would mix with that of its anomalies.
  ctx.strokeStyle = resolveColour(frame, "amber");
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([4 * uPlot.pxRatio]);
  for (const box of boxesOf("episode")) ctx.strokeRect(...box);

  for (const [kind, opacity] of Object.entries(bandOpacity)) {
    ctx.fillStyle = resolveColour(frame, `${kind}-band`);
    ctx.globalAlpha = opacity;
    for (const box of boxesOf(kind)) ctx.fillRect(...box);
  }
  ctx.restore();
}
