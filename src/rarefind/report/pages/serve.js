const MOST_CLASSES = 6;
const byId = (id) => document.getElementById(id);
const fields = new Map();
let info;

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

function complain(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

// The answer's JSON, or else null once the refusal is shown.
async function ask(path, body) {
  const token = byId("token").value.trim();
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  try {
    const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
    const answer = await response.json();
    const locked = response.status === 401;
    byId("locked").hidden = !locked;
    complain(response.ok ? "" : locked ? token && words.wrong_token : answer.detail.replace("rows[0]: ", ""));
    if (response.ok) return answer;
    fields.get(answer.column)?.setAttribute("aria-invalid", "true");
  } catch {
    complain(words.unreachable);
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
  const { required, properties } = schema.components.schemas.Row;
  byId("fields").replaceChildren(...required.map((name, place) => field(name, properties[name], place)));
  byId("about").textContent = info.title;
  byId("open").hidden = false;
}

function show({ prediction, probabilities, reasons }, body) {
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const isAlert = ranked.length === 2 && info["x-rare"].includes(prediction);
  const threshold = info["x-threshold"];
  Object.assign(byId("prediction"), { textContent: prediction ?? words.undecided, className: isAlert ? "bad" : "" });
  byId("threshold").textContent =
    typeof threshold === "number" ? `${words.threshold} (${info["x-rare"][0]}): ${percent(threshold)}` : "";
  byId("probabilities").replaceChildren(...ranked.slice(0, MOST_CLASSES).map(([label, p]) => barRow(label, p, percent(p))));

  const strongest = Math.max(...reasons.map(({ effect }) => Math.abs(effect)));
  const lines = reasons.map(({ column, value, effect }) =>
    barRow(`${column} = ${value ?? words.blank}`, Math.abs(effect) / strongest, (effect > 0 ? "+" : "") + effect.toFixed(2)),
  );
  byId("reasons").replaceChildren(...(lines.length ? lines : [element("tr", {}, element("td", {}, words.no_reasons))]));
  const authorization = byId("token").value ? ' -H "Authorization: Bearer $RAREFIND_TOKEN"' : "";
  byId("call").textContent = `curl ${new URL("predict", location)}${authorization} --json '${body.replaceAll("'", "\\u0027")}'`;
}

async function score() {
  for (const input of fields.values()) input.removeAttribute("aria-invalid");
  const row = Object.fromEntries([...fields].map(([name, input]) => [name, input.value || null]));
  const body = JSON.stringify({ rows: [row], reasons: 5 });
  const answer = await ask("predict", body);
  if (answer) show(answer.rows[0], body);
  byId("result").hidden = !answer;
  byId("waiting").hidden = Boolean(answer);
}

for (const [form, action] of [["unlock", buildForm], ["row", score]]) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
buildForm();
