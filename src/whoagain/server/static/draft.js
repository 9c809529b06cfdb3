// A transcript in progress: the server's first answer, and the list of the user's steps since.
// Its lines are always those steps replayed in order. So undo is exact, and a late answer from the
// server gives the same lines as a prompt one.

import { asJson, ask, complain, persist } from "./page.js";
import { keep } from "./shelf.js";

const NEARBY_LINES = 60;
// With audio, few lines are doubtful by the server's measure. The least sure are still worth hearing.
const LEAST_SURE_LINES = 10;
const SURE = 0.9;

export const wordsOf = (line) => line.text.split(/\s+/).filter(Boolean);

/** Each changes the `state`. A step names its line by id, since splits change the lines' places. */
const STEPS = {
  /** `moved` has the nearby lines that shared the mistake, once the server has found them. */
  speaker({ byId, speakers }, { line, speaker, moved = {} }) {
    for (const [id, other] of Object.entries(moved)) {
      const near = byId.get(id);
      const was = near.was ?? near.speaker;
      Object.assign(near, { speaker: other, was: was === other ? undefined : was });
    }
    Object.assign(byId.get(line), { speaker, checked: true, was: undefined });
    speakers.add(speaker);
  },
  /** Takes back what an earlier step `moved`. */
  restore({ byId }, { lines }) {
    for (const { id, speaker, was } of lines) Object.assign(byId.get(id), { speaker, was });
  },
  split({ lines, byId, speakers }, { line, word, speaker }, number) {
    const first = byId.get(line);
    const words = wordsOf(first);
    const start_s = startOfWord(first, word);
    const second = { ...first, id: `s${number}`, text: words.slice(word).join(" "), speaker, start_s };
    Object.assign(second, { checked: true, was: undefined, change_probability: 1 });
    second.word_starts_s &&= first.word_starts_s.slice(word);
    Object.assign(first, { text: words.slice(0, word).join(" "), end_s: start_s });
    first.word_starts_s &&= first.word_starts_s.slice(0, word);
    lines.splice(lines.indexOf(first) + 1, 0, second);
    byId.set(second.id, second);
    speakers.add(speaker);
  },
  text({ byId }, { line, text }) {
    const mended = Object.assign(byId.get(line), { text });
    if (wordsOf(mended).length !== mended.word_starts_s?.length) mended.word_starts_s = null;
  },
  name({ names }, { speaker, name }) {
    names.set(speaker, name);
  },
};

function startOfWord(line, word) {
  if (line.word_starts_s) return line.word_starts_s[word];
  if (line.start_s === null || line.end_s === null) return null;
  const share = wordsOf(line).slice(0, word).join(" ").length / line.text.length;
  return line.start_s + share * (line.end_s - line.start_s);
}

function replay(labelled, steps) {
  const lines = labelled.lines.map((line, index) => ({ ...line, id: String(index) }));
  const unsure = lines.filter((line) => line.speaker && line.confidence < SURE);
  unsure.sort((one, other) => one.confidence - other.confidence);
  for (const line of unsure.slice(0, LEAST_SURE_LINES)) line.doubtful = true;
  const speakers = new Set(lines.map((line) => line.speaker).filter(Boolean));
  const state = { lines, byId: new Map(lines.map((line) => [line.id, line])), speakers, names: new Map() };
  steps.forEach((step, number) => STEPS[step.kind](state, step, number));
  return state;
}

export const needsCheck = (line) => !line.checked && (line.doubtful || Boolean(line.was));

export class Draft {
  #isSpreading = false;
  #tabs;

  /** `kept` is from the shelf. `onChange` is called whenever the lines may differ, until `signal`. */
  constructor(kept, onChange, signal) {
    Object.assign(this, kept, { onChange, signal, isSaved: true });
    Object.assign(this, replay(this.labelled, (this.steps ??= [])));
    this.#tabs = new BroadcastChannel(`whoagain ${this.id}`);
    this.#tabs.onmessage = ({ data }) => this.#show(data);
    signal.addEventListener("abort", () => this.#tabs.close());
    this.#spread();
  }

  nameOf = (speaker) => this.names.get(speaker) ?? speaker;

  get unusedSpeaker() {
    let [name, number] = [this.labelled.unused_name, this.speakers.size];
    while (this.speakers.has(name)) name = `Speaker ${++number}`;
    return name;
  }

  /** The nearby lines that the latest step moved. */
  get justMoved() {
    return Object.keys(this.steps.at(-1)?.moved ?? {});
  }

  add(step) {
    this.#change([...this.steps, step]);
  }

  undo() {
    const step = this.steps.at(-1);
    this.#change(this.steps.slice(0, -1));
    return step;
  }

  putBack() {
    const { byId } = replay(this.labelled, this.steps.slice(0, -1));
    const lines = this.justMoved.map((id) => ({ id, speaker: byId.get(id).speaker, was: byId.get(id).was }));
    this.add({ kind: "restore", lines });
  }

  /** As the server takes them for a download. */
  get finished() {
    return this.lines.map(({ row, speaker, text, checked, was, confidence, change_probability }) => {
      // The decoder's confidence was in the speaker that a moved line had.
      confidence = checked ? 1 : was ? Math.min(confidence, 0.5) : confidence;
      return { row, speaker: speaker && this.nameOf(speaker), text, confidence, change_probability };
    });
  }

  #show(steps) {
    Object.assign(this, { steps }, replay(this.labelled, steps));
    this.onChange();
  }

  async #change(steps) {
    this.#show(steps);
    this.#tabs.postMessage(steps);
    this.#spread();
    try {
      await keep(this.id, { steps, summary: { ...this.summary, changes: steps.length, time: Date.now() } });
      this.isSaved = true;
    } catch {
      this.isSaved = false;
      complain(new Error("This browser cannot keep your changes. Download the transcript before you leave."));
    }
  }

  /** Ask the server about each correction in turn, as the lines stood when it was made. */
  async #spread() {
    const place = this.steps.findIndex((step) => step.kind === "speaker" && !step.moved);
    if (this.#isSpreading || place < 0) return;
    this.#isSpreading = true;
    const step = this.steps[place];
    const moved = await this.#movedBy(step, this.steps.slice(0, place)).catch(complain);
    this.#isSpreading = false;
    if (this.signal.aborted) return;
    this.#change(this.steps.map((each) => (each === step ? { ...step, moved: moved ?? {} } : each)));
  }

  async #movedBy({ line, speaker }, earlier) {
    const { lines, byId } = replay(this.labelled, earlier);
    if (byId.get(line).speaker === speaker) return {};
    const place = lines.indexOf(byId.get(line));
    const near = lines.slice(place, place + NEARBY_LINES); // the lines above have been read
    const asked = near.map(({ speaker, checked, stated, confidence, change_probability }) => {
      return { speaker, confidence: checked || stated ? 1 : confidence, change_probability };
    });
    const request = { ...asJson("POST", { lines: asked, index: 0, speaker }), signal: this.signal };
    const describe = () => "Your changes are kept, and nearby lines will follow them later.";
    const { content } = await persist(describe, () => ask("/v1/label/spread", request), this.signal);
    return Object.fromEntries(Object.entries(content).map(([index, other]) => [near[index].id, other]));
  }
}
