const MOST_CLASSES = 6;
const byId = (id) => document.getElementById(id);
const filled = (template, name) => template.split("{name}").join(name);
const fields = new Map();
const errorBox = byId("error");
let info;
let options;
let pending = new AbortController();

// Strings become text nodes, so nothing from a model or a row is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function barRow(name, share, figure) {
  const bar = element("span", { className: "bar" }, element("i", { style: `width:${100 * share}%` }));
  const value = element("td", {}, bar, " ", element("span", { className: "barred" }, figure));
  return element("tr", {}, element("td", {}, name), value);
}

function percent(share) {
  if (share < 1e-5) return "< 0.001%";
  return share > 1 - 1e-4 ? "> 99.99%" : `${Number((100 * share).toPrecision(share > 0.99 ? 4 : 3))}%`;
}

// The message stands by its cause, and in view: a long form would otherwise leave it off a phone's screen.
function complain(message, place) {
  Object.assign(errorBox, { textContent: message, hidden: !message });
  place.after(errorBox);
  if (message) errorBox.scrollIntoView({ block: "nearest" });
}

// The answer's JSON. It is null if the request was refused, which is then shown, or if `signal` dropped it.
async function ask(path, body, signal) {
  const token = byId("token").value.trim();
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const usualPlace = byId(body ? "row" : "locked");
  try {
    const response = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal });
    const answer = await response.json();
    const locked = response.status === 401;
    const culprit = fields.get(answer.column);
    byId("locked").hidden = !locked;
    culprit?.setAttribute("aria-invalid", "true");
    if (locked) complain(token && words.wrong_token, byId("locked"));
    else complain(response.ok ? "" : answer.detail.replace("rows[0]: ", ""), culprit?.parentNode ?? usualPlace);
    if (response.ok) return answer;
  } catch {
    if (!signal?.aborted) complain(words.unreachable, usualPlace);
  }
  return null;
}

function field(name, cell, place) {
  const kind = cell["x-kind"];
  const input = element(kind === "text" ? "textarea" : "input", { name, autocomplete: "off" });
  input.placeholder = kind === "date" ? "2026-01-31 09:30" : "";
  if (kind === "text") input.rows = 4;
  const choices = (cell.examples ?? []).map((value) => element("option", { value }));
  input.setAttribute("list", `choices-${place}`);
  fields.set(name, input);
  const list = element("datalist", { id: `choices-${place}` }, ...choices);
  return element("label", {}, name, element("small", {}, words[kind]), input, list);
}

async function buildForm() {
  const schema = await ask("openapi.json");
  if (!schema) return;
  info = schema.info;
  // A row that is only tried must not become part of anyone's history.
  options = { reasons: 5, ...("/labels" in schema.paths && { record: false }) };
  const { required, properties } = schema.components.schemas.Row;
  const names = required.filter((name) => properties[name]["x-kind"] !== "id");
  byId("fields").replaceChildren(...names.map((name, place) => field(name, properties[name], place)));
  byId("about").textContent = filled(words.about, info["x-target"]);
  byId("open").hidden = false;
}

function reasonRow({ column, value, effect }, strongest, label) {
  const way = effect > 0 ? "raises" : "lowers";
  // A reason from history is a sentence already.
  const text = fields.has(column) ? `${column} = ${value ?? words.blank}` : value;
  const line = barRow(text, Math.abs(effect) / strongest, (effect > 0 ? "+" : "") + effect.toFixed(2));
  line.firstChild.append(element("small", {}, filled(words[way], label)));
  return Object.assign(line, { className: way });
}

function show({ prediction, probabilities, reasons }, body) {
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const [threshold, [rare]] = [info["x-threshold"], info["x-rare"]];
  const isBinary = typeof threshold === "number";
  const seeksOne = info["x-rare"].length === 1;
  // One label, none where the rule abstains, or any number of tags.
  const predicted = [prediction ?? []].flat().map((label) => nameOf(label, Object.keys(probabilities)));
  const className = seeksOne && predicted.includes(rare) ? "bad" : "";
  const textContent = predicted.join(", ") || (prediction === null ? words.undecided : words.no_tags);
  Object.assign(byId("prediction"), { textContent, className });
  const verdict = className ? words.alert : words.no_alert;
  Object.assign(byId("alert"), { textContent: verdict, className: `chip ${className}`, hidden: !seeksOne });
  byId("threshold").textContent = isBinary ? `${words.threshold} (${rare}): ${percent(threshold)}` : "";
  byId("probabilities").replaceChildren(...ranked.slice(0, MOST_CLASSES).map(([label, p]) => barRow(label, p, percent(p))));

  const strongest = Math.max(...reasons.map(({ effect }) => Math.abs(effect)));
  const [explained] = isBinary ? [rare] : (ranked.find(([name]) => predicted.includes(name)) ?? ranked[0]);
  const lines = reasons.map((reason) => reasonRow(reason, strongest, explained));
  byId("reasons").replaceChildren(...(lines.length ? lines : [element("tr", {}, element("td", {}, words.no_reasons))]));
  const authorization = byId("token").value ? ' -H "Authorization: Bearer $RAREFIND_TOKEN"' : "";
  byId("call").textContent = `curl ${new URL("predict", location)}${authorization} --json '${body.replaceAll("'", "\\u0027")}'`;
}

// A label keeps its JSON type, while the keys of its probabilities are Python's spellings: true is "True", 1 may be "1.0".
function nameOf(label, names) {
  if (typeof label === "string") return label;
  return names.find((name) => (typeof label === "number" ? Number(name) === label : name.toLowerCase() === `${label}`));
}

// Drops the answer that is on its way, since it is about values that have changed or been sent again.
function enter(state) {
  pending.abort();
  pending = new AbortController();
  byId("answer").dataset.state = state;
}

async function score() {
  for (const input of fields.values()) input.removeAttribute("aria-invalid");
  const row = Object.fromEntries([...fields].map(([name, input]) => [name, input.value || null]));
  const body = JSON.stringify({ rows: [row], ...options });
  enter("waiting");
  const { signal } = pending;
  const answer = await ask("predict", body, signal);
  if (signal.aborted) return;
  byId("result").hidden = !answer;
  enter(answer ? "fresh" : "empty");
  if (!answer) return;
  show(answer.rows[0], body);
  const { top, bottom } = byId("probabilities").getBoundingClientRect();
  if (top < 120 || bottom > innerHeight - 120) byId("answer").scrollIntoView();
}

byId("row").addEventListener("input", () => enter(byId("result").hidden ? "empty" : "stale"));
for (const [form, action] of [["unlock", buildForm], ["row", score]]) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
buildForm();
