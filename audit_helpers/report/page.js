// Swap each chart's picture for a live chart with tooltips. The picture stays for print, and if drawing fails.
(async () => {
  // With `ast` Vega interprets expressions. Compiling them needs eval, which the page's policy forbids.
  const options = { mode: "vega-lite", renderer: "svg", ast: true, actions: false, defaultStyle: false };
  for (const figure of document.querySelectorAll("figure.chart")) {
    const drawing = figure.appendChild(document.createElement("div"));
    try {
      await vegaEmbed(drawing, JSON.parse(figure.querySelector("script").textContent), options);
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
