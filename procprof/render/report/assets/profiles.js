// Choose a role, a topic and a way to see them. Each profile is unpacked when it is first shown.

class Profiles {
  constructor({ roles }) {
    this.roles = roles;
    this.kind = "graph";
    this.views = new Map();
    const choose = (row) => this.choose(row);
    this.panes = {
      graph: new CallGraph(one("#profile-graph"), choose),
      flame: new FlameGraph(one("#profile-flame")),
      table: new FunctionTable(one("#profile-table"), choose),
    };
    [this.role, this.topic, this.search] = ["role", "topic", "search"].map((name) =>
      one(`#profile-${name}`),
    );
    fillSelect(this.role, roles.map(({ name }) => name));
    this.role.addEventListener("change", () => this.showRole());
    this.topic.addEventListener("change", () => this.showTopic());
    this.search.addEventListener("input", () => {
      this.mark();
      if (this.kind === "graph") this.panes.graph.nextMatch();
    });
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.kind === "graph") this.panes.graph.nextMatch();
    });
    for (const button of all("#profile-kind button")) {
      button.addEventListener("click", () => this.showKind(button.dataset.kind));
    }
  }

  get topics() {
    return this.roles[this.role.selectedIndex].topics;
  }

  showRole() {
    const before = this.topic.value;
    fillSelect(this.topic, this.topics.map(({ name }) => name));
    this.topic.selectedIndex = Math.max(0, this.topics.findIndex(({ name }) => name === before));
    return this.showTopic();
  }

  async showTopic() {
    const { block } = this.topics[this.topic.selectedIndex];
    const section = one("#profiles");
    section.ariaBusy = "true";
    if (!this.views.has(block)) this.views.set(block, await loadBlock(block));
    if (block !== this.topics[this.topic.selectedIndex].block) return;
    this.view = this.views.get(block);
    this.chosen = null;
    one("#profile-function").hidden = true;
    one("#profile-whole").textContent = this.view.statement;
    one("#profile-notes").textContent = this.view.notes;
    this.showKind(this.kind);
    section.ariaBusy = "false";
  }

  showKind(kind) {
    this.kind = kind;
    for (const button of all("#profile-kind button")) {
      button.ariaPressed = button.dataset.kind === kind;
      this.panes[button.dataset.kind].pane.hidden = button.dataset.kind !== kind;
    }
    const pane = this.panes[kind];
    if (pane.shown !== this.view) pane.show(this.view);
    pane.shown = this.view;
    this.mark();
  }

  mark() {
    const { name, module, self } = this.view;
    const wanted = this.search.value.trim().toLowerCase();
    const isMatch = (row) => `${module[row]}:${name[row]}`.toLowerCase().includes(wanted);
    const matches = wanted ? new Set([...self.keys()].filter(isMatch)) : null;
    const drawn = this.panes[this.kind].mark(matches, this.chosen);
    const rest = matches && matches.size > drawn ? `, ${figure(matches.size)} in the table` : "";
    one("#profile-matches").value = matches ? `${figure(drawn)} found${rest}` : "";
  }

  choose(row) {
    const detail = one("#profile-function");
    this.chosen = row;
    this.mark();
    detail.replaceChildren(...functionDetail(this.view, row, (next) => this.choose(next)));
    detail.hidden = false;
    detail.focus({ preventScroll: true });
    detail.scrollIntoView({ block: "nearest" });
  }
}
