// The queue of doubtful links: one is shown at a time, and answered from the keyboard.
// The server sorts them afresh after each answer, but here a pair keeps the place that it first had.

import { decide, waitingPairs } from "./changes.js";
import { find, findAll } from "./page.js";

const cards = new Map();
let open = new Set();
let current;

const pairOf = (card) => [card.dataset.call, card.dataset.other].sort().join(" ");
const queue = () => [...cards.keys()].filter((pair) => open.has(pair));

export const callersInQuestion = () => (find("#queue") && cards.get(current)?.dataset.callers.split(" ")) || [];

function show(pair) {
  const [card, list] = [cards.get((current = pair)), find("#doubts")];
  if (!list) return;
  const hadFocus = find("#queue").contains(document.activeElement);
  if (list.children.length !== 1 || list.firstElementChild !== card) list.replaceChildren(...(card ? [card] : []));
  card?.toggleAttribute("hidden", false);
  for (const audio of findAll("audio", list)) audio.preload = "metadata";
  find("#place").textContent = card ? `${queue().indexOf(pair) + 1} of ${queue().length}` : "";
  find("#no-doubts").hidden = Boolean(card);
  find("#answers").hidden = !card;
  if (hadFocus && !(card && list.parentElement.contains(document.activeElement))) find("#panel-title").focus();
}

export function step(by) {
  const all = queue();
  show(all.at((all.indexOf(current) + by) % all.length));
}

export function answer(kind) {
  if (!current) return;
  const { call, other, label } = cards.get(current).dataset;
  const summary = `${label} are by ${kind === "same" ? "one person" : "two people"}.`;
  const [pair, place] = [current, queue().indexOf(current)];
  open.delete(pair);
  show(queue()[place] ?? queue()[0]);
  decide(summary, "POST", `/decisions/${kind}`, { call, other, unanswered: true }, pair);
}

/** Its answer has been undone. */
export function reopen(pair) {
  if (!cards.has(pair)) return;
  open.add(pair);
  show(pair);
}

export function play(side) {
  const audio = find("audio", findAll("#doubts .side")[side] ?? find("#no-doubts"));
  // A recording that cannot be played is reported by its error event.
  if (audio?.paused) audio.play().catch(() => {});
  else audio?.pause();
}

/** Take in the server's list. If `isRefresh`, the pair in view stays, or a key might answer one unheard. */
export function resume(isRefresh) {
  if (!find("#queue")) return;
  const fresh = findAll("#doubts article");
  const isHeard = current && findAll("audio", cards.get(current)).some((audio) => audio.currentTime || !audio.paused);
  for (const card of fresh) {
    if (!(isRefresh && isHeard && pairOf(card) === current)) cards.set(pairOf(card), card);
  }
  open = new Set([...fresh.map(pairOf), ...(isRefresh && current ? [current] : [])]);
  for (const [pair, isOpen] of waitingPairs()) open[isOpen ? "add" : "delete"](pair);
  show(open.has(current) ? current : queue()[0]);
}
