// Choose a role, a topic and a way to see them. Each profile is unpacked when it is first shown.
// While the timeline has a selection, the profile is that of its samples.

const LEADERS = 3;

class Profiles {
  constructor({ roles }, moments) {
    Object.assign(this, { roles, moments, selection: null, views: new Map(), turn: 0 });
    const choose = (row) => this.choose(row, { reveal: true });
    this.panes = {
      graph: new CallGraph(one("#profile-graph"), choose),
      flame: new FlameGraph(one("#profile-flame"), (row) => this.choose(row)),
      table: new FunctionTable(one("#profile-table"), choose),
    };
    [this.role, this.topic, this.search] = ["role", "topic", "search"].map((name) =>
      one(`#profile-${name}`),
    );
    for (const name of ["role", "topic"]) {
      this[name].addEventListener("change", () => this.go({ [name]: this[name].value, function: "" }));
    }
    this.search.addEventListener("input", () => {
      this.wanted.search = this.search.value;
      this.choose(null);
      reveal();
    });
    const reveal = () => {
      this.goToMatch();
      const { buttons, matching, turn } = this.panes.flame;
      const frame = this.kind === "flame" && this.drawn && buttons.get(matching[turn]);
      (frame || one("#profile-function.leading"))?.scrollIntoView({ block: "nearest" });
    };
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && reveal());
    for (const button of all("#profile-kind button")) {
      button.addEventListener("click", () => this.go({ view: button.dataset.kind }));
    }
  }

  restore(fields, selection) {
    const names = ["role", "topic", "view", "search", "function"];
    this.wanted = Object.fromEntries(names.map((name) => [name, fields[name] ?? ""]));
    this.selection = selection;
    return this.go({});
  }

  // A new selection opens on every role, and the whole capture on the role that it had before.
  select(selection) {
    const wasWhole = !this.selection;
    this.selection = selection;
    if (!this.moments || wasWhole === !selection) return this.go({});
    if (!wasWhole) return this.go({ ...this.before, function: "" });
    this.before = { role: this.wanted.role, topic: this.wanted.topic };
    return this.go({ role: "", topic: "", function: "" });
  }

  get isSampled() {
    return Boolean(this.selection && this.moments);
  }

  async go(changes) {
    const wanted = Object.assign(this.wanted, changes);
    const [section, turn] = [one("#profiles"), ++this.turn];
    const offer = (select, names, name) => {
      fillSelect(select, names);
      select.selectedIndex = Math.max(0, names.indexOf(name));
    };
    section.ariaBusy = "true";
    const names = this.roles.map(({ name }) => name);
    offer(this.role, this.isSampled ? [ALL_ROLES, ...names] : names, wanted.role);
    const topics = this.roles.flatMap((role) =>
      [role.name, ALL_ROLES].includes(this.role.value) ? role.topics : [],
    );
    const sampledTopics = () => topics.filter(({ name }) => Object.hasOwn(this.moments.labels, name));
    const offered = this.isSampled ? [{ name: EVERYTHING }, ...sampledTopics()] : topics;
    offer(this.topic, [...new Set(offered.map(({ name }) => name))], wanted.topic);
    const view = await (this.isSampled ? this.sampledView() : this.wholeView(topics[this.topic.selectedIndex]));
    if (turn !== this.turn) return;
    this.view = view;
    const unsampled = "This capture has no samples, so the profile is of the whole of it. ";
    one("#profile-whole").textContent = (this.selection && !this.moments ? unsampled : "") + view.statement;
    one("#profile-notes").textContent = view.notes;
    this.search.value = wanted.search;
    this.showKind();
    const row = view.self.findIndex((_, n) => this.nameOf(view, n) === wanted.function);
    this.choose(row < 0 ? null : row);
    if (row < 0) this.goToMatch();
    this.showLeaders();
    section.ariaBusy = "false";
  }

  nameOf(view, row) {
    return `${view.module[row]}:${view.name[row].replace(/:\d+$/, "")}:${view.line[row]}`;
  }

  wholeView({ block }) {
    return entryOf(this.views, block, () => loadBlock(block));
  }

  sampledView() {
    const { from, to, span } = this.selection;
    const key = JSON.stringify([this.role.value, this.topic.value, from, to, span?.name]);
    if (key === this.view?.key) return this.view;
    const view = this.moments.view(this.role.value, this.topic.value, this.selection);
    const when = `${span ? `in the span ${span.name}, ` : ""}from ${this.selection.text}`;
    return Object.assign(view, {
      key,
      statement: view.whole
        ? `100% is ${microseconds(view.whole)} of thread time ${when}, waits included.`
        : `No thread was seen at work ${when}.`,
      notes:
        "From the samples, whatever selectors made this report. Loops and pools with nothing to " +
        "do are left out. A slice of time that the range cuts counts in proportion.",
    });
  }

  showKind() {
    const offered = [...(this.isSampled ? [] : ["graph"]), "flame", "table"];
    this.kind = offered.includes(this.wanted.view) ? this.wanted.view : offered[0];
    for (const button of all("#profile-kind button")) {
      const { kind } = button.dataset;
      button.ariaPressed = kind === this.kind;
      button.disabled = !offered.includes(kind);
      button.title = button.disabled ? "It is drawn for the whole capture. Reset the timeline." : "";
      this.panes[kind].pane.hidden = kind !== this.kind;
    }
    const pane = this.panes[this.kind];
    if (pane.shown !== this.view) pane.show(this.view);
    pane.shown = this.view;
  }

  // The timeline is tall, so the heaviest functions of its selection are named above it too.
  showLeaders() {
    const { view } = this;
    const rows = this.isSampled ? [...view.self.keys()].slice(0, LEADERS) : [];
    const links = rows.map((row) =>
      element("span", {},
        linkButton(view.name[row], () => this.choose(row, { reveal: true })),
        ` ${microseconds(view.self[row])} ${view.state[row]}`,
      ),
    );
    const line = one("#timeline-leaders");
    line?.replaceChildren(...(links.length ? ["Most time then:", ...links] : [line.dataset.hint]));
  }

  mark() {
    const text = this.search.value.trim();
    const found = one("#profile-matches");
    try {
      this.matches = text ? searchIn(this.view, text) : [];
    } catch {
      this.matches = [];
      found.value = "Not a valid pattern";
      return void this.panes[this.kind].mark(null, this.chosen);
    }
    const count = this.matches.length;
    this.drawn = this.panes[this.kind].mark(text ? new Set(this.matches) : null, this.chosen);
    const rest = count > this.drawn ? `, ${this.drawn ? figure(count - this.drawn) : "all"} too small to draw` : "";
    found.value = text ? `${figure(count)} found${count === 1 ? rest.replace("all ", "") : rest}` : "";
  }

  // What is not in the picture, or is the only match, opens to its callers.
  goToMatch() {
    if (this.drawn) this.panes[this.kind].nextMatch?.();
    if (this.matches.length === 1 || (this.matches.length && !this.drawn)) {
      this.choose(this.matches[0], { isLeading: !this.drawn });
    }
  }

  choose(row, { reveal = false, isLeading = false } = {}) {
    const [detail, view] = [one("#profile-function"), this.view];
    this.chosen = row !== null && row >= 0 && row < view.self.length ? row : null;
    this.wanted.function = this.chosen === null ? "" : this.nameOf(view, row);
    address.write(this.wanted);
    this.mark();
    detail.hidden = this.chosen === null;
    if (detail.hidden) return;
    const place = view.sampled[row];
    const lines = place === null ? [] : this.moments.lines(place, this.role.value, this.selection ?? {});
    const choose = (next) => this.choose(next, { reveal: true, isLeading });
    const byLine = lines.length ? [lineTable(this.moments, place, lines)] : [];
    detail.replaceChildren(...functionDetail(view, row, choose, byLine));
    detail.classList.toggle("leading", isLeading || (this.isSampled && this.kind === "flame" && reveal));
    if (!reveal) return;
    detail.focus({ preventScroll: true });
    detail.scrollIntoView({ block: "nearest" });
  }

  async showEvidence({ role, function: place }) {
    const name = place === null ? "" : this.nameOf(this.moments, place);
    await this.go({ role: role ?? "", topic: "", search: "", function: name });
    if (this.chosen !== null) this.choose(this.chosen, { isLeading: true });
  }
}
