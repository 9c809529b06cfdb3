// The transcript view. The server keeps nothing, so each request has the file and every correction.

import { draw, PAGE_LINES, speakersOf } from "./lines.js";
import { ask, complain, counted, find, save, say } from "./page.js";

const options = find("#options");
const formats = find("#saving select");

// `view` is what the page shows. `wanted` is what was last asked for, and becomes it unless refused.
let view, wanted;
let settled = Promise.resolve();
let hasUnsavedWork = false;

function request(path, { file, known, speakers, relabel }, more = {}) {
  const body = new FormData();
  const fields = { file, known: JSON.stringify(Object.fromEntries(known)), speakers, relabel, ...more };
  for (const [name, value] of Object.entries(fields)) if (value) body.set(name, value);
  return ask(path, { method: "POST", body });
}

/** Changes that are made while the server works go together in the next request. */
function update(changes) {
  const asked = (wanted = { ...wanted, ...changes });
  say("Labelling…");
  find("#work").ariaBusy = "true";
  settled = settled.then(async () => {
    if (asked !== wanted) return;
    try {
      const answer = await (await request("/v1/label/lines", asked)).json();
      if (asked !== wanted) return;
      accept(asked, answer);
    } catch (error) {
      if (asked !== wanted) return;
      wanted = view;
      say("");
      complain(error);
    }
    find("#work").ariaBusy = "false";
    if (!view) return;
    options.speakers.value = view.speakers;
    options.relabel.checked = view.relabel;
    draw(view);
  });
}

function accept(asked, answer) {
  const before = view?.file === asked.file ? view : undefined;
  const lastPage = Math.ceil(answer.lines.length / PAGE_LINES) - 1;
  const moved = before ? changedRows(before.answer, answer) : new Set();
  view = wanted = { ...asked, answer, moved, page: Math.min(before?.page ?? 0, lastPage) };
  complain();
  const summary = `${counted(answer.lines.length, "line")}, ${counted(speakersOf(answer).length, "speaker")}.`;
  if (before) return say(`${summary} ${counted(moved.size, "row")} changed.`);
  say(summary);
  hasUnsavedWork = false;
  find("#work").hidden = false;
  find("#file-name").textContent = view.file.name;
  const others = answer.converts_to.map((name) => new Option(`As ${name}`, name));
  formats.replaceChildren(new Option("Same format", ""), ...others);
}

function changedRows(before, after) {
  const saying = (line) => `${line.row} ${line.speaker}`;
  const said = new Set(before.lines.map(saying));
  return new Set(after.lines.filter((line) => !said.has(saying(line))).map((line) => line.row));
}

async function open(chosen) {
  if (!chosen || (hasUnsavedWork && !confirm("Discard the corrections that you have not downloaded?"))) return;
  try {
    // A copy, since a browser will not read a file again once it has been saved anew.
    const file = new File([await chosen.arrayBuffer()], chosen.name);
    const maps = { known: new Map(), names: new Map(), colours: new Map() };
    update({ file, ...maps, speakers: "", relabel: false });
  } catch {
    complain(new Error(`${chosen.name} cannot be read. Is it a folder?`));
  }
}

/** With no speaker, the row is estimated again. */
function correct(row, speaker) {
  const known = new Map(wanted.known);
  if (speaker) known.set(row, speaker);
  else known.delete(row);
  const isOneMore = speaker === view.answer.unused_name && /^\d+$/.test(wanted.speakers);
  hasUnsavedWork = true;
  update({ known, speakers: isOneMore ? String(Number(wanted.speakers) + 1) : wanted.speakers });
}

function turnTo(index) {
  view.page = Math.floor(index / PAGE_LINES);
  draw(view);
  const item = find("#lines").children[index % PAGE_LINES];
  find("select", item).focus({ preventScroll: true });
  item.scrollIntoView({ block: "center" });
}

const rowOf = (element) => Number(element.closest("li").dataset.row);
let lastChecked = 0;

find("#lines").addEventListener("change", ({ target }) => correct(rowOf(target), target.value));
find("#lines").addEventListener("click", ({ target }) => {
  if (target.localName !== "button") return;
  const isKnown = wanted.known.has(rowOf(target));
  correct(rowOf(target), isKnown ? "" : find("select", target.parentElement).value);
});

find("#speakers").addEventListener("change", ({ target }) => {
  target.value = target.value.trim() || target.name;
  view.names.set(target.name, target.value);
  hasUnsavedWork = true;
  draw(view);
});

find("#check").addEventListener("click", () => {
  const rows = view.answer.to_check;
  lastChecked = rows.find((row) => row > lastChecked) ?? rows[0];
  turnTo(view.answer.lines.findIndex((line) => line.row === lastChecked));
});

find("#pager").addEventListener("click", ({ target }) => {
  if (target.value) turnTo((view.page + Number(target.value)) * PAGE_LINES);
});

options.addEventListener("submit", (event) => event.preventDefault());
options.addEventListener("change", () => {
  update({ speakers: options.speakers.value.trim(), relabel: options.relabel.checked });
});

find("#saving").addEventListener("submit", async (event) => {
  event.preventDefault();
  await settled;
  try {
    const names = JSON.stringify(Object.fromEntries(view.names));
    const response = await request("/v1/label", view, { names, to: formats.value });
    const name = response.headers.get("Content-Disposition").split("''")[1];
    save(await response.blob(), decodeURIComponent(name));
    hasUnsavedWork = false;
  } catch (error) {
    complain(error);
  }
});

find("#drop input").addEventListener("change", async ({ target }) => {
  await open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    find("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });
}

addEventListener("beforeunload", (event) => hasUnsavedWork && event.preventDefault());
