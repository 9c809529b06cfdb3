// The queue of doubtful links: one is shown at a time, and answered from the keyboard.

import { decide } from "./changes.js";
import { find, findAll } from "./page.js";

const answered = new Set();
let revoked;

const pairOf = (card) => `${card.dataset.call} ${card.dataset.other}`;
const cards = () => findAll("#doubts article");
const current = (within) => find("#doubts article:not([hidden])", within);

export const callersInQuestion = () => current()?.dataset.callers.split(" ") ?? [];

function show(card) {
  for (const each of cards()) each.hidden = each !== card;
  for (const audio of findAll("#doubts [hidden] audio")) audio.pause();
  for (const audio of card ? findAll("audio", card) : []) audio.preload = "metadata";
  find("#place").textContent = card ? `${cards().indexOf(card) + 1} of ${cards().length}` : "";
  find("#no-doubts").hidden = Boolean(card);
  if (!card && find("#answers").contains(document.activeElement)) find("#panel-title").focus();
  find("#answers").hidden = !card;
}

export function step(by) {
  const all = cards();
  show(all.at((all.indexOf(current()) + by) % all.length));
}

export function answer(kind) {
  const card = current();
  if (!card) return;
  const { call, other, label } = card.dataset;
  const summary = `${label} are by ${kind === "same" ? "one person" : "two people"}.`;
  answered.add(pairOf(card));
  decide(summary, ["POST", `/decisions/${kind}`, { call, other }], () => {
    answered.delete((revoked = pairOf(card)));
  });
  const next = card.nextElementSibling;
  if (card.contains(document.activeElement)) find("#panel-title").focus();
  card.remove();
  show(next ?? cards()[0]);
}

export function play(side) {
  const audio = current()?.querySelectorAll(".side")[side].querySelector("audio");
  // A recording that cannot be played is reported by its error event.
  if (audio?.paused) audio.play().catch(() => {});
  else audio?.pause();
}

/** The question in view stays in view, or a key might answer one that the user has not heard. */
export function resume(old) {
  if (!find("#queue")) return;
  for (const card of cards()) if (answered.has(pairOf(card))) card.remove();
  const withPair = (pair) => cards().find((card) => pairOf(card) === pair);
  const before = old && current(old);
  const wanted = withPair(revoked) ?? (before && withPair(pairOf(before)));
  if (!wanted && before) find("#doubts").prepend(before);
  revoked = undefined;
  show(wanted ?? cards()[0]);
}
