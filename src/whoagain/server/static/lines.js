// Draw a draft's speakers, and the page of its lines that holds the current one.

import { needsCheck } from "./draft.js";
import { copyOf, counted, find, findAll } from "./page.js";

export const PAGE_LINES = 200;
const COLOURS = 8;
const KEYS = 9;
const LANE_CELLS = 120;
const LOW_CONFIDENCE = 0.65;

const percent = (share) => `${Math.min(Math.floor(share * 100), 99)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

export function clock(seconds) {
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const [first, ...rest] = parts[0] ? parts : parts.slice(1);
  return [first, ...rest.map((part) => String(part).padStart(2, "0"))].join(":");
}

/** An element stays with its key, so that what the user has begun in it lands where it was meant. */
function fill(list, template, keys, draw) {
  const wanted = new Set(keys);
  for (const item of [...list.children]) if (!wanted.has(item.dataset.key)) item.remove();
  keys.forEach((key, index) => {
    if (list.children[index]?.dataset.key !== key) {
      list.insertBefore(copyOf(template), list.children[index] ?? null).dataset.key = key;
    }
    draw(list.children[index], key, index);
  });
}

/** Text that is set again loses its selection. */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function offerSpeakers(select, draft, chosen) {
  const offered = [...draft.speakers].map((speaker) => [draft.nameOf(speaker), speaker]);
  offered.push(["Someone else", draft.unusedSpeaker], ...(chosen ? [] : [["Nobody", ""]]));
  if (select.dataset.offered !== JSON.stringify(offered)) {
    select.dataset.offered = JSON.stringify(offered);
    select.replaceChildren(...offered.map((each) => new Option(...each)));
  }
  if (select.value !== (chosen ?? "")) select.value = chosen ?? "";
}

/** Two speakers with one name are one person, and look it. */
function colourOf(draft, speaker) {
  const first = [...draft.speakers].findIndex((each) => draft.nameOf(each) === draft.nameOf(speaker));
  return speaker ? `c${first % COLOURS}` : "sound";
}

export function drawSpeakers(draft) {
  const spoken = draft.lines.filter((line) => line.speaker);
  fill(find("#speakers"), "#speaker", [...draft.speakers], (item, speaker, index) => {
    const input = find("input", item);
    const isTheirs = spoken.map((line) => line.speaker === speaker);
    item.className = colourOf(draft, speaker);
    // Only a name that has changed is written, or one that is being typed would be lost.
    if (input.defaultValue !== draft.nameOf(speaker)) input.value = input.defaultValue = draft.nameOf(speaker);
    input.setAttribute("aria-label", `Name of ${speaker}`);
    find("kbd", item).textContent = index < KEYS ? index + 1 : "";
    find(".share", item).textContent = counted(sum(isTheirs), "line");
    drawLane(find(".lane", item), isTheirs);
  });
  const guesses = spoken.filter((line) => !line.stated).map((line) => line.confidence);
  find("#advice").hidden = !(sum(guesses) / guesses.length < LOW_CONFIDENCE);
  const [checked, open] = [(line) => line.checked, needsCheck].map((is) => draft.lines.filter(is).length);
  find("#tally").textContent = `${counted(draft.lines.length, "line")}: ${checked} checked, ${open} doubtful.`;
}

export function drawLines(draft, current) {
  const { lines } = draft;
  const first = lines.indexOf(current) - (lines.indexOf(current) % PAGE_LINES);
  const shown = lines.slice(first, first + PAGE_LINES);
  const hasMany = lines[0].conversation !== lines.at(-1).conversation;
  fill(find("#lines"), "#line", shown.map((line) => line.id), (item, _, index) => {
    const [line, number] = [shown[index], first + index + 1];
    const [select, button] = findAll("select, button", item);
    const opens = index === 0 || shown[index - 1].conversation !== line.conversation;
    item.className = colourOf(draft, line.speaker);
    item.classList.toggle("doubtful", needsCheck(line));
    item.classList.toggle("moved", Boolean(line.was));
    item.setAttribute("aria-current", line === current);
    for (const each of [item, select, button]) each.tabIndex = line === current ? 0 : -1;
    Object.assign(find("h3", item), { textContent: line.conversation, hidden: !(hasMany && opens) });
    write(find(".at", item), line.start_s === null ? String(number) : clock(line.start_s));
    write(find("p", item), line.text);
    write(find(".share", item), noteOn(draft, line));
    offerSpeakers(select, draft, line.speaker);
    select.setAttribute("aria-label", `Speaker of line ${number}`);
    button.setAttribute("aria-label", `Line ${number} is ${line.checked ? "checked" : "right"}`);
    button.classList.toggle("checked", Boolean(line.checked));
    button.hidden = !line.speaker;
  });

  const [previous, next] = findAll("#pager button");
  previous.disabled = first === 0;
  next.disabled = first + PAGE_LINES >= lines.length;
  find("#pager").hidden = lines.length <= PAGE_LINES;
  find("#pager span").textContent = `${first + 1}–${first + shown.length} of ${counted(lines.length, "line")}`;
}

function noteOn(draft, line) {
  if (line.was) return `was ${draft.nameOf(line.was)}`;
  const isGiven = line.checked || !line.speaker || (line.stated && line.confidence === 1);
  return isGiven ? "" : percent(line.confidence);
}

/** The conversation from left to right, darker where more of it is this speaker's. */
function drawLane(lane, isTheirs) {
  const cells = Math.min(LANE_CELLS, isTheirs.length);
  const edge = (cell) => Math.floor((cell * isTheirs.length) / cells);
  lane.replaceChildren(
    ...Array.from({ length: cells }, (_, cell) => {
      const stretch = isTheirs.slice(edge(cell), edge(cell + 1));
      const mark = document.createElement("i");
      mark.style.opacity = sum(stretch) / stretch.length;
      return mark;
    }),
  );
}
