// Draw a labelled transcript. `view` holds the server's answer and the user's own choices.

import { counted, find, findAll } from "./page.js";

export const PAGE_LINES = 200;
const COLOURS = 8;
const LANE_CELLS = 120;
const LOW_CONFIDENCE = 0.65;

const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const percent = (share) => `${Math.min(Math.floor(share * 100), 99)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function clock(seconds) {
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const [first, ...rest] = parts[0] ? parts : parts.slice(1);
  return [first, ...rest.map((part) => String(part).padStart(2, "0"))].join(":");
}

/** Elements are reused, so that the focus stays where it is. */
function fill(list, template, items, draw) {
  while (list.children.length > items.length) list.lastElementChild.remove();
  items.forEach((item, index) => draw(list.children[index] ?? list.appendChild(copyOf(template)), item));
}

export const speakersOf = ({ lines }) => [...new Set(lines.map((line) => line.speaker))].filter(Boolean);

export function draw(view) {
  const { lines } = view.answer;
  const speakers = speakersOf(view.answer);
  const nameOf = (speaker) => view.names.get(speaker) ?? speaker;
  for (const name of speakers) if (!view.colours.has(name)) view.colours.set(name, view.colours.size);
  // Two speakers with one name are one person, and look it.
  const colourOf = (speaker) => {
    const first = speakers.find((each) => nameOf(each) === nameOf(speaker));
    return `c${view.colours.get(first) % COLOURS}`;
  };

  const spoken = lines.filter((line) => line.speaker);
  fill(find("#speakers"), "#speaker", speakers, (item, speaker) => {
    const input = find("input", item);
    item.className = colourOf(speaker);
    if (input !== document.activeElement || input.name !== speaker) input.value = nameOf(speaker);
    Object.assign(input, { name: speaker, ariaLabel: `Name of ${speaker}` });
    const count = spoken.filter((line) => line.speaker === speaker).length;
    find(".share", item).textContent = counted(count, "line");
    drawLane(find(".lane", item), spoken.map((line) => line.speaker === speaker));
  });
  const guesses = spoken.filter((line) => !line.stated).map((line) => line.confidence);
  find("#advice").hidden = !(sum(guesses) / guesses.length < LOW_CONFIDENCE);
  find("#warning").textContent = view.answer.warning;
  find("#check").hidden = !view.answer.to_check.length;

  const first = view.page * PAGE_LINES;
  const shown = [...lines.entries()].slice(first, first + PAGE_LINES);
  const hasMany = lines.some((line) => line.conversation !== lines[0].conversation);
  fill(find("#lines"), "#line", shown, (item, [index, line]) => {
    const [select, button] = findAll("select, button", item);
    const opens = index === first || lines[index - 1].conversation !== line.conversation;
    // A correction holds for a whole row, so one speaker's part of it cannot be confirmed.
    const isPart = [index - 1, index + 1].some((near) => lines[near]?.row === line.row);
    const isKnown = view.known.has(line.row);
    item.className = line.speaker ? colourOf(line.speaker) : "sound";
    item.classList.toggle("doubtful", line.doubtful);
    item.classList.toggle("moved", view.moved.has(line.row));
    item.dataset.row = line.row;
    Object.assign(find("h3", item), { textContent: line.conversation, hidden: !(hasMany && opens) });
    find(".at", item).textContent = line.start_s === null ? line.row : clock(line.start_s);
    find("p", item).textContent = line.text;
    find(".share", item).textContent = line.speaker && !line.stated ? percent(line.confidence) : "";
    select.replaceChildren(
      ...(line.speaker ? [] : [new Option("Nobody", "")]),
      ...speakers.map((speaker) => new Option(nameOf(speaker), speaker)),
      new Option("Someone else", view.answer.unused_name),
    );
    Object.assign(select, { value: line.speaker ?? "", ariaLabel: `Speaker of row ${line.row}` });
    Object.assign(button, {
      ariaLabel: `Row ${line.row} is right`,
      ariaPressed: String(isKnown),
      title: isKnown ? "Undo this correction" : "Confirm this speaker",
      hidden: !isKnown && (line.stated || !line.speaker || isPart),
    });
  });

  const [previous, next] = findAll("#pager button");
  previous.disabled = first === 0;
  next.disabled = first + PAGE_LINES >= lines.length;
  find("#pager").hidden = lines.length <= PAGE_LINES;
  find("#pager span").textContent = `${first + 1}–${first + shown.length} of ${counted(lines.length, "line")}`;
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
