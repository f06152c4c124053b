// Each section starts by itself, so that one that fails costs only itself.

async function startSection(name, start) {
  if (!document.getElementById(`data-${name}`)) return;
  try {
    await start(await loadBlock(name));
  } catch (error) {
    const reason = `This browser cannot show this part (${error.message}). Try a newer one.`;
    one(`#${name} h2`).after(element("p", { class: "absent" }, reason));
    console.error(error);
  }
}

setUpTheme();
addEventListener("keydown", (event) => event.key === "Escape" && tooltip.hide());
// In a notebook's frame, following such a link would load the notebook.
for (const link of window === top ? [] : all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    one(link.hash).scrollIntoView();
  });
}
await Promise.all([
  startSection("timeline", (data) => new Timeline(data)),
  startSection("profiles", (data) => new Profiles(data).showRole()),
  startSection("metrics", (data) => new Metrics(data)),
]);
document.body.dataset.ready = "true";
