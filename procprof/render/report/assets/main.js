// Each section starts by itself, so that one that fails costs only itself. Then they are joined:
// a finding selects a range of the timeline, and the timeline's selection makes the profiles.

const SETTLING_MS = 120;

async function startSection(name, start, section = name) {
  if (!document.getElementById(`data-${name}`)) return null;
  try {
    return await start(await loadBlock(name));
  } catch (error) {
    const reason = `This browser cannot show this part (${error.message}). Try a newer one.`;
    one(`#${section} h2`).after(element("p", { class: "absent" }, reason));
    console.error(error);
    return null;
  }
}

// A wheel or a held key selects many times a second, and only the last one counts.
let selections = 0;
async function onSelect(selection, fields) {
  const turn = ++selections;
  one("#profiles").ariaBusy = "true";
  await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
  if (turn !== selections) return;
  address.write(fields);
  await profiles?.select(selection);
}

function restore() {
  const fields = address.read();
  timeline?.restore(fields);
  return profiles?.restore(fields, timeline?.selection ?? null);
}

async function showEvidence(target) {
  if (!timeline) return;
  timeline.span = null;
  timeline.pickOut(target.prefix);
  one("#timeline").scrollIntoView();
  await timeline.select(...target.range);
  await profiles?.showEvidence(target);
}

setUpTheme();
addEventListener("keydown", (event) => event.key === "Escape" && tooltip.hide());
// Following a link would replace the view in the fragment, or in a frame load the notebook.
for (const link of all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    one(link.hash).scrollIntoView();
  });
}
const moments = await startSection("moments", (data) => new Moments(data), "profiles");
const [timeline, profiles] = await Promise.all([
  startSection("timeline", (data) => new Timeline(data, moments?.spans ?? [], onSelect)),
  startSection("profiles", (data) => new Profiles(data, moments)),
  startSection("changes", (data) => new Changes(data)),
  startSection("metrics", (data) => new Metrics(data)),
]);
for (const card of all(".cause")) {
  card.addEventListener("click", ({ target }) => {
    const isCopying = target.closest("code") || !getSelection().isCollapsed;
    if (!isCopying || target.closest("button")) showEvidence(JSON.parse(card.dataset.target));
  });
}
for (const part of all(".budget span")) tooltip.attach(part, () => [part.dataset.name, part.dataset.time]);
const shared = address.read();
addEventListener("hashchange", restore);
await restore();
if (shared.from || shared.span) one("#timeline").scrollIntoView();
else if (Object.values(shared).some(Boolean)) one("#profiles").scrollIntoView();
document.body.dataset.ready = "true";
