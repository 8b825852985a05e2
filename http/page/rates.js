// Rates of appending, from counts that are sampled, and their charts.

const windowMs = 60_000;
const meanMs = 20_000;
const svg = "http://www.w3.org/2000/svg";

export class Rate {
  points = [];
  #last = null;

  // Takes a count that only rises, unless its feed was made anew.
  sample(count, at) {
    if (this.#last && count >= this.#last.count && at > this.#last.at) {
      this.#add((1000 * (count - this.#last.count)) / (at - this.#last.at), this.#last.at, at);
    } else {
      this.points = [];
    }
    this.#last = { count, at };
  }

  // Takes the mean rate between two times.
  #add(value, from, at) {
    this.points = [...this.points.filter((point) => point.at > at - windowMs), { value, from, at }];
  }

  // A mean over some time, so that a slow feed does not read 0 between its events.
  get current() {
    const end = this.points.at(-1)?.at;
    const recent = this.points.filter(({ at }) => at > end - meanMs);
    const total = recent.reduce((sum, { value, from, at }) => sum + value * (at - from), 0);
    return end && total / (end - recent[0].from);
  }

  get peak() {
    return Math.max(0, ...this.points.map(({ value }) => value));
  }
}

// Puts a chart of the last minute into `parent`, and gives the function that draws a `Rate` in it.
export function chartIn(parent) {
  const [chart, area, line] = ["svg", "path", "path"].map((tag) =>
    document.createElementNS(svg, tag),
  );
  chart.setAttribute("class", "chart");
  chart.setAttribute("viewBox", "0 0 100 100");
  chart.setAttribute("preserveAspectRatio", "none");
  chart.setAttribute("aria-hidden", "true");
  area.setAttribute("class", "area");
  line.setAttribute("class", "line");
  chart.append(area, line);
  parent.append(chart);

  return ({ points, peak }) => {
    const x = (at) => Math.max(0, 100 - (100 * (points.at(-1).at - at)) / windowMs).toFixed(2);
    const y = (value) => (100 - (90 * value) / (peak || 1)).toFixed(2);
    // A point that stands for a long time, as when the tab was hidden, is level for all of it.
    const corners = points.flatMap(({ value, from, at }, index) =>
      (index === 0 || at - from > 3000 ? [from, at] : [at]).map((time) => `${x(time)} ${y(value)}`),
    );
    const path = corners.length > 0 ? `M${corners.join("L")}` : "";
    line.setAttribute("d", path);
    area.setAttribute("d", path && `${path}V100H${x(points[0].from)}Z`);
  };
}
