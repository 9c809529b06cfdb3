// Play a draft's recording from the browser's own copy.

import { clock } from "./lines.js";
import { asForm, ask, complain, find } from "./page.js";

const TICK_MS = 40; // `timeupdate` is too coarse to stop between two words

const audio = find("#sound");
let recording, isConverted, until_s, ticking;

export const isPlayingOn = () => !audio.paused && until_s === Infinity;
export const isPlaying = () => !audio.paused;
export const stop = () => audio.pause();

/** With no `file`, there is nothing to play. */
export function load(file) {
  [recording, isConverted] = [file, false];
  use(file);
  find("#player").hidden = !file;
}

function use(blob) {
  URL.revokeObjectURL(audio.src);
  if (blob) audio.src = URL.createObjectURL(blob);
  else audio.removeAttribute("src");
  audio.load();
}

export function play(from_s, to_s = Infinity) {
  if (!recording || from_s === null) return;
  [audio.currentTime, until_s] = [from_s, to_s];
  audio.play().catch(() => {}); // the error event says why
}

/** `follow` is given the time, for as long as the recording plays on from line to line. */
export function onTime(follow) {
  const tick = () => {
    find("#clock").textContent = clock(audio.currentTime);
    if (audio.currentTime >= until_s) audio.pause();
    else if (isPlayingOn()) follow(audio.currentTime);
  };
  for (const type of ["play", "pause", "emptied"]) {
    audio.addEventListener(type, () => {
      clearInterval(ticking);
      if (!audio.paused) ticking = setInterval(tick, TICK_MS);
      find("#play span").textContent = audio.paused ? "Play" : "Pause";
    });
  }
}

// Browsers lack the codecs of many telephone recordings, and of some videos.
audio.addEventListener("error", async () => {
  const failed = recording;
  if (!failed) return;
  try {
    if (isConverted) throw new Error("The browser refuses it.");
    isConverted = true;
    const { content } = await ask("/v1/playable", asForm("POST", { audio: failed }), "blob");
    if (recording === failed) use(content);
  } catch (error) {
    complain(new Error(`${failed.name} cannot be played. ${error.message}`));
  }
});

find("#speed").addEventListener("change", ({ target }) => {
  audio.playbackRate = audio.defaultPlaybackRate = Number(target.value);
});
