// Stacked uPlot charts with one time axis, one zoom and one cursor.

const SHORTEST_SPAN = 1e-4;
const axisFont = (scale = 1) => `${11 * scale}px system-ui, "Segoe UI", Roboto, Arial, sans-serif`;
const BYTE_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);

class Timeline {
  constructor(data) {
    this.data = data;
    this.box = one("#timeline-panels");
    this.range = [0, data.end];
    this.tasks = data.tasks && new TaskStream(data.tasks);
    this.edges = Array.from({ length: data.bins + 1 }, (_, n) => n * data.step);
    this.plots = [];
    this.keyboardCursor = { left: 0.5, row: 0 };
    const subject = one("#timeline-subject");
    fillSelect(subject, data.subjects.map(({ name }) => name));
    subject.addEventListener("change", () => this.build());
    addEventListener("themechange", () => this.build());
    new ResizeObserver(() => {
      if (this.box.clientWidth !== this.width) requestAnimationFrame(() => this.build());
    }).observe(this.box);
    this.box.addEventListener("blur", () => tooltip.hide());
    bindKeys(this.box, all("#timeline [data-key]"), {
      "+": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.show(0, data.end),
      ArrowLeft: () => this.pan(-0.25),
      ArrowRight: () => this.pan(0.25),
      "Shift+ArrowLeft": () => this.moveCursor(-0.01, 0),
      "Shift+ArrowRight": () => this.moveCursor(0.01, 0),
      "Shift+ArrowUp": () => this.moveCursor(0, -1),
      "Shift+ArrowDown": () => this.moveCursor(0, 1),
    });
    this.build();
  }

  build() {
    const { panels } = this.data.subjects[one("#timeline-subject").selectedIndex];
    this.box.style.minHeight = `${this.box.offsetHeight}px`;
    for (const plot of this.plots) plot.destroy();
    this.plots = [];
    this.box.replaceChildren();
    this.width = this.box.clientWidth;
    if (this.tasks) this.addTasks();
    else this.addPanel("tasks", "Tasks", []).append(element("p", { class: "absent" }, this.data.noTasks));
    panels.forEach((panel, n) => this.addLines(panel, n === panels.length - 1));
    this.show(...this.range);
    this.box.style.minHeight = "";
  }

  addPanel(name, title, keys) {
    const legend = element("div", { class: "legend" }, keys);
    const header = element("header", {}, element("h3", {}, title), legend);
    return this.box.appendChild(element("div", { class: "panel", "data-panel": name }, header));
  }

  addTasks() {
    const tasks = this.tasks;
    const panel = this.addPanel("tasks", "Tasks", tasks.legend(() => plot.redraw()));
    const describe = ({ cursor, over }) => {
      const box = over.getBoundingClientRect();
      const isHere = this.usingKeyboard || over.matches(":hover");
      const reach = (3 * (this.range[1] - this.range[0])) / box.width;
      const time = plot.posToVal(cursor.left, "x");
      const lines = isHere && cursor.left >= 0 && tasks.describe(time, cursor.top / box.height, reach);
      if (lines) tooltip.show(lines, box.left + cursor.left, box.top + cursor.top);
      else tooltip.hide();
    };
    const plot = this.addPlot(panel, tasks.height, true, [this.edges.map(() => null)], {
      series: [{}],
      yAxis: { values: () => [], grid: { show: false } },
      yRange: [0, 1],
      hooks: { draw: [(self) => tasks.draw(self)], setCursor: [describe] },
    });
  }

  addLines({ name, title, unit, suffix, lines }, isLast) {
    const format = (value) => quantity(value, unit).replace(/^1 cores/, "1 core") + suffix;
    const colours = lines.map(({ colour }) => colour ?? themeColour("--ink"));
    const readouts = lines.map(() => element("output", { "aria-live": "off" }));
    const keys = lines.map((line, n) =>
      toggleKey(line.name, colours[n], () => {
        const show = !plot.series[n + 1].show;
        plot.setSeries(n + 1, { show });
        keys[n].setAttribute("aria-pressed", show);
      }, readouts[n]),
    );
    const readOut = ({ cursor }) => {
      const bin = Math.floor(plot.posToVal(cursor.left, "x") / this.data.step);
      lines.forEach(({ values }, n) => {
        const value = cursor.left >= 0 ? values[bin] ?? null : null;
        readouts[n].value = value === null ? "" : format(value);
      });
    };
    const columns = lines.map(({ values }) => [...values, values.at(-1)]);
    const isMain = name === "cpu" || name === "memory";
    const plot = this.addPlot(this.addPanel(name, title, keys), isMain ? 120 : 76, isLast, columns, {
      series: colours.map((colour, n) => ({
        stroke: colour,
        fill: lines[n].colour ? `${colour}1c` : undefined,
        width: lines[n].colour ? 1.5 : 1,
        paths: uPlot.paths.stepped({ align: 1, alignGaps: 1 }),
        points: { show: false },
      })),
      yAxis: {
        values: (_, ticks) => ticks.map((tick) => (tick ? format(tick) : "0")),
        space: 26,
        ...(unit === "bytes" && { incrs: BYTE_STEPS }),
      },
      yRange: (_, least, most) => [0, most * 1.08 || (unit === "bytes" ? 1024 : 1)],
      hooks: { setCursor: [readOut] },
    });
  }

  addPlot(panel, height, hasTimes, columns, { series, yAxis, yRange, hooks }) {
    const axis = {
      stroke: themeColour("--muted"),
      font: axisFont(),
      grid: { stroke: themeColour("--grid"), width: 1 },
      ticks: { show: false },
    };
    const times = (_, ticks) => ticks.map((tick) => (hasTimes ? `${+tick.toFixed(6)} s` : ""));
    const axisHeight = hasTimes ? 22 : 8;
    const zoomToSelection = (plot) => {
      const { left, width } = plot.select;
      if (width > 2) this.show(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      plot.setSelect({ width: 0, height: 0 }, false);
    };
    const options = {
      width: this.width,
      height: height + axisHeight + 6,
      padding: [6, 16, 0, 0],
      legend: { show: false },
      scales: { x: { time: false, range: () => this.range }, y: { range: yRange } },
      axes: [
        { ...axis, size: axisHeight, space: 70, values: times },
        { ...axis, size: this.width < 560 ? 72 : 116, ...yAxis },
      ],
      series: [{}, ...series],
      cursor: {
        y: false,
        points: { show: false },
        sync: { key: "timeline" },
        drag: { setScale: false },
        bind: { dblclick: () => () => this.show(0, this.data.end) },
      },
      hooks: { ...hooks, setSelect: [zoomToSelection] },
    };
    const plot = new uPlot(options, [this.edges, ...columns], panel);
    plot.over.addEventListener("wheel", (event) => this.onWheel(plot, event), { passive: false });
    this.plots.push(plot);
    return plot;
  }

  onWheel(plot, event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(Math.exp(clamp(event.deltaY, -30, 30) / 100), event.offsetX / plot.over.clientWidth);
  }

  show(from, to) {
    const span = clamp(to - from, SHORTEST_SPAN, this.data.end);
    const min = clamp(from, 0, this.data.end - span);
    this.range = [min, min + span];
    for (const plot of this.plots) plot.setScale("x", { min, max: min + span });
    const digits = clamp(Math.ceil(2 - Math.log10(span)), 0, 6);
    one("#timeline-range").value = `${min.toFixed(digits)} to ${(min + span).toFixed(digits)} s`;
  }

  zoom(factor, anchor = 0.5) {
    const [min, max] = this.range;
    const span = Math.max(SHORTEST_SPAN, (max - min) * factor);
    const from = min + (max - min - span) * anchor;
    this.show(from, from + span);
  }

  pan(fraction) {
    const [min, max] = this.range;
    this.show(min + (max - min) * fraction, max + (max - min) * fraction);
  }

  moveCursor(right, down) {
    const [at, rows] = [this.keyboardCursor, this.tasks?.rows.length ?? 1];
    at.left = clamp(at.left + right, 0, 0.999);
    at.row = clamp(at.row + down, 0, rows - 1);
    this.usingKeyboard = true;
    for (const plot of this.plots) {
      const { clientWidth, clientHeight } = plot.over;
      plot.setCursor({ left: at.left * clientWidth, top: ((at.row + 0.4) / rows) * clientHeight });
    }
    this.usingKeyboard = false;
  }
}
