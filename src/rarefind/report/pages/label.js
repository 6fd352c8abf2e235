const KEYS = { y: "yes", n: "no", s: "skip", u: "undo" };
const RECENT = 20;
const byId = (id) => document.getElementById(id);
let view = null;
let waiting = false;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function show(next) {
  view = next;
  byId("heading").textContent = view.row === null ? words.done : words.row.replace("#", view.row);
  byId("audit").hidden = !view.audit_left;
  byId("audit").textContent = words.audit.replace("#", view.audit_left);
  byId("cells").replaceChildren(...view.cells.map((cell) => {
    const parts = cell.parts.map(([text, telling]) => (telling ? element("mark", text) : text));
    const pair = element("div", element("dt", cell.column), element("dd", ...parts));
    pair.classList.toggle("text", cell.is_text);
    return pair;
  }));
  for (const id of ["yes", "no", "skip"]) byId(id).disabled = view.row === null;
  byId("undo").disabled = !view.can_undo;
  drawFinds(view.finds);
}

function drawFinds(finds) {
  const totals = [0];
  for (const find of finds) totals.push(totals.at(-1) + find);
  const found = totals.at(-1), recent = finds.slice(-RECENT);
  const [width, height] = [Math.max(finds.length, 1), Math.max(found, 1)];
  byId("curve").setAttribute("points", totals.map((total, k) => `${40 + 350 * k / width},${160 - 150 * total / height}`).join(" "));
  byId("top").textContent = height;
  byId("end").textContent = width;
  byId("found").textContent = found;
  byId("labelled").textContent = finds.length;
  byId("lately").textContent = `${recent.filter(Boolean).length} / ${recent.length}`;
}

// A key that comes before the next row is on show would answer a row that nobody has read, so it is dropped.
async function ask(path, body) {
  if (waiting) return;
  waiting = true;
  let problem = "";
  try {
    const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(path, sent);
    const reply = await response.json();
    if (response.ok) show(reply);
    else problem = reply.detail;
  } catch {
    problem = words.unreachable;
  }
  byId("error").textContent = problem;
  byId("error").hidden = !problem;
  waiting = false;
}

function act(action) {
  if (!view) ask("/row");
  else if (action === "undo") ask("/undo", {});
  else if (view.row !== null) ask("/answer", { row: view.row, answer: action });
}

for (const action of Object.values(KEYS)) byId(action).onclick = () => act(action);
document.onkeydown = (event) => {
  // Under an input method, or in another alphabet, only the key's place says which it is.
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "");
  const action = KEYS[letter.toLowerCase()];
  if (action && !event.repeat && !event.ctrlKey && !event.metaKey && !event.altKey) act(action);
};
ask("/row");
