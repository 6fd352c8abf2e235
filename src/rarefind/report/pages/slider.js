(() => {
  const byId = (id) => document.getElementById(id);
  const sweeps = JSON.parse(byId("sweeps").textContent);
  const [slider, picker, dot] = ["slider", "class", "here"].map(byId);
  const [left, right, bottom, top] = JSON.parse(dot.dataset.box);
  const whole = (value) => Math.round(value).toLocaleString("en-US");
  const price = (id) => Math.max(0, Number(byId(id).value) || 0);

  // Enough digits that a small share never reads as 0%, nor a score near 1 as 1.
  const zeros = (share) => Math.max(0, Math.floor(-Math.log10(Math.min(share, 1 - share) || 1)));
  const percent = (share) => (Number.isNaN(share) ? "n/a" : (100 * share).toFixed(Math.min(6, Math.max(1, zeros(share) - 1))) + "%");
  const probability = (value) => (value ? String(Number(value.toFixed(Math.min(100, 4 + zeros(value))))) : "1e-300");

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
    byId("value").textContent = sweep.thresholds[at] ? threshold : "0";
    if (byId("command")) byId("command").textContent = threshold;
    slider.setAttribute("aria-valuetext", threshold);
    dot.setAttribute("cx", left + ((right - left) * hits) / rare);
    dot.setAttribute("cy", bottom + (top - bottom) * (hits + alarms ? hits / (hits + alarms) : 1));
  }

  function reset() {
    const sweep = sweeps[picker.selectedIndex];
    slider.max = sweep.hits.length - 1;
    slider.value = slider.max - sweep.chosen;
    show();
  }

  for (const id of ["slider", "miss", "alarm"]) byId(id)?.addEventListener("input", show);
  picker.addEventListener("change", reset);
  byId("reset").addEventListener("click", reset);
  reset();
})();
