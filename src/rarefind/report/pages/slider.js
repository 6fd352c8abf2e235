(() => {
  const byId = (id) => document.getElementById(id);
  const sweeps = JSON.parse(byId("sweeps").textContent).map(
    ([thresholds, hits, false_alarms, caught_cost, chosen]) => ({ thresholds, hits, false_alarms, caught_cost, chosen }),
  );
  const [slider, picker, dot, line] = ["slider", "class", "here", "picked"].map(byId);
  const [left, right, bottom, top] = JSON.parse(dot.dataset.box);
  const whole = (value) => Math.round(value).toLocaleString("en-US");
  const price = (id) => Math.max(0, Number(byId(id).value) || 0);

  // Enough digits that a small share never reads as 0%, nor a score near 1 as 1.
  const zeros = (share) => Math.max(0, Math.floor(-Math.log10(Math.min(share, 1 - share) || 1)));
  const percent = (share) => (Number.isNaN(share) ? "n/a" : (100 * share).toFixed(Math.min(6, Math.max(1, zeros(share) - 1))) + "%");
  const probability = (value) => String(Number(value.toFixed(Math.min(100, 4 + zeros(value)))));

  function place(sweep, at) {
    const hits = sweep.hits[at], alerts = hits + sweep.false_alarms[at];
    return [left + ((right - left) * hits) / sweep.hits.at(-1), bottom + (top - bottom) * (alerts ? hits / alerts : 1)];
  }

  function show() {
    const sweep = sweeps[picker.selectedIndex];
    // Sweeps run from the highest threshold down, and the slider from the lowest up.
    const at = slider.max - slider.value;
    const hits = sweep.hits[at], alarms = sweep.false_alarms[at];
    const rare = sweep.hits.at(-1), common = sweep.false_alarms.at(-1);
    const missed = sweep.caught_cost ? sweep.caught_cost.at(-1) - sweep.caught_cost[at] : (rare - hits) * price("miss");
    const fill = (id, value, detail) => {
      const note = byId(id).nextElementSibling;
      note.dataset.pattern ??= note.textContent;
      byId(id).textContent = value;
      note.textContent = note.dataset.pattern.replace("#", detail);
    };
    fill("alerts", whole(hits + alarms), percent((hits + alarms) / (rare + common)));
    fill("precision", percent(hits / (hits + alarms)), whole(alarms));
    fill("recall", percent(hits / rare), whole(rare - hits));
    fill("cost", whole(missed + alarms * price("alarm")), whole(missed));
    const threshold = probability(sweep.thresholds[at]);
    byId("value").textContent = threshold;
    // With every digit, or it would flag other rows than those counted. A goal cannot be 0.
    if (byId("goal")) byId("goal").textContent = sweep.thresholds[at] || 1e-300;
    slider.setAttribute("aria-valuetext", threshold);
    const [x, y] = place(sweep, at);
    dot.setAttribute("cx", x);
    dot.setAttribute("cy", y);
  }

  function reset() {
    const sweep = sweeps[picker.selectedIndex];
    slider.max = sweep.hits.length - 1;
    slider.value = slider.max - sweep.chosen;
    const isDrawn = picker.selectedIndex < line.dataset.drawn;
    line.setAttribute("points", isDrawn ? "" : sweep.hits.map((_, at) => place(sweep, at)).slice(1).join(" "));
    show();
  }

  for (const id of ["slider", "miss", "alarm"]) byId(id)?.addEventListener("input", show);
  picker.addEventListener("change", reset);
  byId("reset").addEventListener("click", reset);
  reset();
})();
