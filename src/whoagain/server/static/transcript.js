// The transcript view: choose files, have them labelled as a job, and open the result.
// The address names the open transcript, so a reload comes back to it at any stage.

import { addRecording, edit, openDraft, wantsRecording } from "./editor.js";
import { asForm, ask, complain, copyOf, counted, dismiss, find, findAll, onActions, pause, persist, randomId, say } from "./page.js";
import { discard, keep, summaries, take } from "./shelf.js";

const POLL_MS = 300;
const STAGES = {
  uploading: "Uploading…",
  waiting: "Waiting for another job…",
  reading: "Reading…",
  downloading: "Downloading a model, for the first time only…",
  transcribing: "Transcribing…",
  labelling: "Finding the speakers…",
};

const form = find("#start form");
let chosen = {};
let visit = new AbortController();

const isRecording = (file) => form.dataset.recordings.split(" ").includes(file.name.toLowerCase().match(/\.\w+$/)?.[0]);
const openId = () => location.hash.slice(1);

function show(view) {
  for (const each of findAll("main > [id]")) each.hidden = each.id !== view;
}

/** Whatever was under way for another transcript ends here, so nothing of it reaches this one. */
async function route(unkept) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  if (!openId()) return showStart();
  const kept = unkept ?? (await take(openId()));
  if (signal.aborted) return;
  try {
    if (!kept.input) throw new Error("This browser does not have that transcript.");
    if (!kept.labelled) await label(kept, signal);
    signal.throwIfAborted();
  } catch (error) {
    if (signal.aborted) return;
    complain(error);
    return abandon(kept.id);
  }
  chosen = {};
  form.reset();
  show("work");
  edit(kept, signal);
}

function go(id, unkept) {
  history.pushState(null, "", id ? `#${id}` : location.pathname);
  return route(unkept);
}

async function abandon(id) {
  visit.abort();
  removeJob(id);
  await discard(id);
  history.replaceState(null, "", location.pathname);
  route();
}

const removeJob = (id) => ask(`/v1/jobs/${id}`, { method: "DELETE" }, "text").catch(() => {}); // or it expires

/** The job has the transcript's id, and is sent again if the server has lost it. */
async function label(kept, signal) {
  const { id, input, recording } = kept;
  const upload = asForm("PUT", { file: input.transcript, audio: recording, ...input.options });
  const poll = () =>
    ask(`/v1/jobs/${id}`, { signal }).catch(async (error) => {
      if (error.status !== 404) throw error;
      if ((await take(id)).labelled) route(); // another tab has taken the result
      signal.throwIfAborted();
      showProgress({ stage: "uploading" });
      return ask(`/v1/jobs/${id}`, { ...upload, signal });
    });
  show("job");
  find("#job h2").textContent = kept.summary.name;
  find("#job h2").focus();
  let job = { stage: "uploading", state: "running" };
  for (let polls = 0; job.state === "running"; polls++) {
    showProgress(job);
    if (polls) await pause(POLL_MS);
    job = (await persist(() => "The work goes on when it can.", poll, signal)).content;
  }
  if (job.state === "failed") throw new Error(job.detail);
  kept.labelled = job.result;
  input.transcript ??= new File([job.result.transcription], recording.name.replace(/\.\w+$/, ".transcription"));
  await keep(id, { input, labelled: job.result, summary: kept.summary }).catch(cannotKeep);
  removeJob(id);
}

function showProgress({ stage, done, total }) {
  const text = STAGES[stage] ?? "Working…";
  if (find("#stage").textContent !== text) find("#stage").textContent = text;
  if (total) find("#job progress").value = done / total;
  else find("#job progress").removeAttribute("value");
}

const cannotKeep = () => complain(new Error("This browser has no room to keep all of these files for later."));

async function showStart() {
  show("start");
  showChosen();
  say("");
  const items = (await summaries()).sort((one, other) => other.time - one.time).map(({ id, name, changes, time }) => {
    const item = copyOf("#kept");
    Object.assign(find("a", item), { href: `#${id}`, textContent: name });
    const when = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    find("span", item).textContent = `${counted(changes, "change")} · ${when}`;
    Object.assign(find("button", item), { value: id, ariaLabel: `Delete ${name}` });
    return item;
  });
  find("#shelf ul").replaceChildren(...items);
  find("#shelf").hidden = !items.length;
}

function showChosen() {
  for (const item of findAll("#chosen li")) {
    item.hidden = !chosen[item.dataset.kind];
    find("b", item).textContent = chosen[item.dataset.kind]?.name;
  }
  find("#options").hidden = !(chosen.transcript || chosen.recording);
  form.relabel.parentElement.hidden = !chosen.transcript;
  form.language.parentElement.hidden = Boolean(chosen.transcript);
  find(find("#options").hidden ? "#drop input" : "#label").focus();
}

async function choose(files) {
  dismiss();
  if (files.length === 1 && isRecording(files[0]) && wantsRecording()) return addRecording(files[0]);
  const recordings = files.filter(isRecording).length;
  if (recordings > 1 || files.length - recordings > 1) {
    return complain(new Error("Choose one transcript, one recording, or one of each."));
  }
  if (openId()) chosen = {};
  for (const file of files) {
    const kind = isRecording(file) ? "recording" : "transcript";
    try {
      const most = Number(form.dataset[`${kind}Bytes`]);
      if (file.size > most) throw new RangeError(`it holds over ${most / 2 ** 20} MiB. Cut it into parts.`);
      // A copy, since a browser will not read a file again once it has been saved anew.
      chosen[kind] = kind === "recording" ? file : new File([await file.arrayBuffer()], file.name);
    } catch (error) {
      complain(new Error(`${file.name}: ${error instanceof RangeError ? error.message : "it cannot be read. Is it a folder?"}`));
    }
  }
  if (openId()) go();
  else showChosen();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  dismiss();
  const [id, { transcript, recording }] = [randomId(), chosen];
  const input = { transcript, hasAudio: Boolean(recording), options: Object.fromEntries(new FormData(form)) };
  const summary = { id, name: (transcript ?? recording).name.replace(/\.transcription$/, ""), changes: 0, time: Date.now() };
  show("job");
  await keep(id, { input, summary }).catch(cannotKeep);
  if (recording) await keep(id, { recording }).catch(cannotKeep);
  go(id, { id, input, summary, recording });
});

onActions({
  unchoose(button) {
    delete chosen[button.closest("li").dataset.kind];
    showChosen();
  },
  cancel: () => openId() && abandon(openId()),
  close: () => go(),
  labelAgain() {
    chosen = { transcript: openDraft().input.transcript, recording: openDraft().recording };
    go();
  },
  discard: (button) => confirm("Delete this transcript and its corrections from this browser?") && abandon(button.value),
});

for (const input of findAll("[type=file]")) {
  input.addEventListener("change", async () => {
    await choose([...input.files]);
    input.value = ""; // so that the same file can be chosen again
  });
}

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    find("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") choose([...event.dataTransfer.files]);
  });
}

addEventListener("popstate", () => route());
route();
