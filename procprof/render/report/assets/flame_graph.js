// A flame graph of buttons, root at the top. Frames come in depth-first order, the root first.

const FRAME_PITCH = 22;
const NARROWEST_PIXELS = 2;

class FlameGraph {
  constructor(pane) {
    this.pane = pane;
    this.box = one(".flames", pane);
    this.buttons = new Map();
    const sibling = (step) => () => {
      const { depth } = this.flame;
      const level = [...this.buttons.keys()].filter((n) => depth[n] === depth[this.current]);
      this.moveTo(level[level.indexOf(this.current) + step]);
    };
    bindKeys(this.box, [], {
      ArrowLeft: sibling(-1),
      ArrowRight: sibling(1),
      ArrowUp: () => this.moveTo(this.flame.parent[this.current]),
      ArrowDown: () =>
        this.moveTo([...this.buttons.keys()].find((n) => this.flame.parent[n] === this.current)),
      Escape: () => this.zoomTo(0),
    });
  }

  show(view) {
    this.view = view;
    this.zoomed = this.current = 0;
    const { depth, width } = view.flame;
    const [parent, start, path, filled] = [[], [], [], [0]];
    depth.forEach((level, n) => {
      parent.push(path[level - 1] ?? -1);
      start.push(filled[level]);
      path[level] = n;
      filled[level + 1] = start[n];
      filled[level] += width[n];
    });
    this.flame = { ...view.flame, parent, start };
    const keys = view.packages.map(({ name, colour }) => legendKey(name, colour));
    one(".legend", this.pane).replaceChildren(...keys);
    one(".legend-text", this.pane).textContent = view.flameNote;
  }

  mark(matches) {
    this.matches = matches;
    this.draw();
    return new Set(this.flame.row.filter((row) => matches?.has(row))).size;
  }

  draw() {
    const { parent, depth, start, width } = this.flame;
    const [from, span] = [start[this.zoomed], width[this.zoomed] || 1];
    this.buttons.clear();
    const above = [];
    for (let n = this.zoomed; n >= 0; n = parent[n]) above.unshift(n);
    for (const n of above) this.addFrame(n, 0, 1);
    let deepest = depth[this.zoomed];
    for (let n = this.zoomed + 1; depth[n] > depth[this.zoomed]; n++) {
      if ((width[n] / span) * this.box.clientWidth < NARROWEST_PIXELS) continue;
      this.addFrame(n, (start[n] - from) / span, width[n] / span);
      deepest = Math.max(deepest, depth[n]);
    }
    (this.buttons.get(this.current) ?? this.buttons.get(0)).tabIndex = 0;
    this.box.style.height = `${(deepest + 1) * FRAME_PITCH}px`;
    this.box.replaceChildren(...this.buttons.values());
  }

  addFrame(n, left, share) {
    const { view, flame } = this;
    const row = flame.row[n];
    const name = n ? view.name[row] : "all";
    const colour = n ? view.packages[view.package[row]].colour : "#d5dae1";
    const isFaded = this.matches && !this.matches.has(row);
    const button = element("button", {
      type: "button",
      tabindex: -1,
      "aria-label": name,
      class: isFaded ? "faded" : flame.depth[n] < flame.depth[this.zoomed] ? "above" : null,
      style: `left:${100 * left}%;width:${100 * share}%;top:${flame.depth[n] * FRAME_PITCH}px;background:${colour}`,
      onclick: () => this.zoomTo(n),
      onfocus: () => (this.current = n),
    }, share * this.box.clientWidth > 28 ? name : "");
    const time = `${view.flameIsEstimate && n ? "~" : ""}${quantity(flame.width[n] / 1e6, "seconds")}`;
    tooltip.attach(button, () => [
      name,
      n && view.module[row],
      `${time}, ${percent(flame.width[n], flame.width[0])}`,
    ]);
    this.buttons.set(n, button);
  }

  zoomTo(n) {
    this.zoomed = this.current = n;
    this.draw();
    this.moveTo(n);
  }

  moveTo(n) {
    this.buttons.get(n)?.focus();
  }
}
