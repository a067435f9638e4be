// This file reads a chart's data, which is chartData in chart.go, and formats its figures.

// The series are in the order of drawing, so that true lag is on top. Each style is a class in chart.css.
export const series = [
  { key: "heartbeat", name: "heartbeat", style: "heartbeat", width: 1.25 },
  { key: "mysql", name: "Seconds_Behind", style: "mysql", width: 1.25 },
  { key: "lag", name: "true lag", style: "true", width: 2 },
];

// History is a list of steps. Each has the highest lags from its start to its end. Times are Unix seconds.
export class History {
  constructor(json) {
    const data = JSON.parse(json);
    this.from = data.from;
    this.to = data.to;
    this.zone = data.zone;
    this.minTop = data.minTop;
    this.bands = data.bands ?? [];
    this.steps = (data.starts ?? []).map((offset, i) => ({
      start: data.from + offset,
      end: data.from + offset + data.lengths[i],
      lag: data.lag[i],
      heartbeat: data.heartbeat[i],
      mysql: data.mysql[i],
    }));
    this.clock = this.#formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
    this.shortClock = this.#formatter({ hour: "2-digit", minute: "2-digit" });
    this.date = this.#formatter({ month: "short", day: "numeric" });
  }

  #formatter(parts) {
    const format = new Intl.DateTimeFormat("en-US", { timeZone: this.zone, hourCycle: "h23", ...parts });
    return (time) => format.format(time * 1000);
  }

  stepAt(time) {
    return this.steps.find((step) => step.start <= time && time < step.end);
  }

  // highestStep returns the step with the highest lag between two times, or undefined.
  highestStep(from, to) {
    const known = this.steps.filter((step) => step.lag !== null && step.end > from && step.start < to);
    return known.reduce((highest, step) => (step.lag > highest.lag ? step : highest), known[0]);
  }

  bandNamesAt(time) {
    return this.bands.filter((band) => band.name && band.from <= time && time < band.to).map((band) => band.name);
  }

  has(key) {
    return this.steps.some((step) => step[key] !== null);
  }

  // columns returns the times and then each series, as uPlot takes them. A step is two points, and a null breaks a line.
  columns() {
    const points = [];
    for (const step of this.steps) {
      const previousEnd = points.at(-1)?.time ?? step.start;
      if (previousEnd < step.start) points.push({ time: previousEnd });
      points.push({ time: step.start, step }, { time: step.end, step });
    }
    const values = series.map(({ key }) => points.map((point) => point.step?.[key] ?? null));
    return [points.map((point) => point.time), ...values];
  }
}

// formatLag writes a lag as the rest of the page does: 0s, 0.25s, 14.2s, 3m20s.
export function formatLag(seconds) {
  if (seconds === null) return "unknown";
  if (seconds < 0.005) return "0s";
  if (seconds < 1) return `${seconds.toFixed(2)}s`;
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const hours = whole >= 3600 ? `${Math.floor(whole / 3600)}h` : "";
  return `${hours}${Math.floor((whole % 3600) / 60)}m${whole % 60}s`;
}

// formatLevel is shorter, for the round numbers on an axis: 0, 30s, 1.5m, 2h.
export function formatLevel(seconds) {
  if (seconds === 0) return "0";
  const [size, unit] = seconds >= 3600 ? [3600, "h"] : seconds >= 60 ? [60, "m"] : [1, "s"];
  return `${Number((seconds / size).toFixed(1))}${unit}`;
}
