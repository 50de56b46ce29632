// Swap each chart's picture for a live chart with tooltips. The picture stays for print, and if drawing fails.
(async () => {
  // With `ast` Vega interprets expressions. Compiling them needs eval, which the page's policy forbids.
  const options = { mode: "vega-lite", renderer: "svg", ast: true, actions: false, defaultStyle: false };
  for (const figure of document.querySelectorAll("figure.chart")) {
    const drawing = figure.appendChild(document.createElement("div"));
    try {
      const spec = JSON.parse(figure.querySelector("script").textContent);
      delete spec.$schema; // Altair 5's charts draw as they are, but naming their version brings a warning.
      // A figure in a closed fold has no width of its own.
      const width = figure.closest("section").clientWidth;
      const caption = width < 520 && fitToPhone(spec, width);
      await vegaEmbed(drawing, spec, options);
      if (caption) drawing.prepend(caption);
      figure.classList.add("live");
    } catch (error) {
      drawing.remove();
      console.error(error);
    }
    // Let the reader scroll between charts. Unlike a timer, a message is not slowed in a background tab.
    await new Promise((resume) => {
      const channel = new MessageChannel();
      channel.port1.onmessage = resume;
      channel.port2.postMessage(null);
    });
  }
  document.documentElement.dataset.charts = "drawn";
})();

// Scaled down, a chart's text would be too small to read. This lays it out anew, and returns its title as text that wraps.
function fitToPhone(spec, width) {
  const view = spec.spec ?? spec;
  const isOnePanel = Boolean(view.mark ?? view.layer);
  if (!isOnePanel || typeof (view.width ?? spec.config?.view?.discreteWidth) !== "number") return null;
  if (!Array.isArray(spec.title?.text)) return null;
  const caption = document.createElement("figcaption");
  caption.appendChild(document.createElement("strong")).textContent = spec.title.text.join(" ");
  caption.append([spec.title.subtitle ?? []].flat().join(" "));
  delete spec.title;
  // Vega cannot fit a row of facets, so their axes and headers are allowed for.
  if (spec.spec && spec.columns) {
    spec.columns = 2;
    spec.spec.width = (width - 120) / 2;
    spec.config.axis.labelLimit = 70;
    for (const layer of spec.spec.layer ?? []) delete layer.encoding?.y?.axis?.labelLimit;
  } else if (spec.spec) spec.spec.width = width - 80;
  else Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  spec.config.legend = { ...spec.config.legend, columns: 2 };
  // A row of intervals has its name above it.
  const layers = (part) => (part.layer ?? []).flatMap((layer) => [layer, ...layers(layer)]);
  const rows = layers(spec).map((layer) => layer.encoding?.y?.axis).filter((axis) => axis?.ticks === false);
  for (const axis of rows) {
    Object.assign(axis, { labelAlign: "left", labelPadding: 0, labelOffset: -13, labelLimit: width - 20, zindex: 1 });
  }
  if (rows.length && spec.height) spec.height *= 1.6;
  return caption;
}
