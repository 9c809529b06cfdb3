// The roster and the panel are drawn by the server. The address says what each of them shows.

import { ask, complain, find, findAll, persist } from "./page.js";

const PARAMETERS = {
  roster: ["search", "order", "page"],
  panel: ["panel", "caller", "call", "panel_page"],
};
const latest = {};

/** Show something else in one region. `query` has all of that region's parameters. */
export async function go(region, query, { replace = false } = {}) {
  const address = new URL(location);
  for (const name of PARAMETERS[region]) {
    if (query.get(name)) address.searchParams.set(name, query.get(name));
    else address.searchParams.delete(name);
  }
  history[replace ? "replaceState" : "pushState"](null, "", address);
  await draw(region, false);
}

/** Draw both regions again, and disturb nothing that the user is doing in them. */
export const refresh = () => Promise.all([draw("roster", true), draw("panel", true)]);

async function draw(name, isRefresh) {
  const region = find(`#${name}`);
  // A refresh that overtakes a move must not carry the old view's state into the new one.
  const request = { isRefresh: isRefresh && latest[name]?.isRefresh !== false, stop: new AbortController() };
  const { signal } = request.stop;
  latest[name]?.stop.abort();
  latest[name] = request;
  region.ariaBusy = "true";
  const attempt = () => ask(`/parts/${name}${location.search}`, { signal }, "text");
  const answer = await persist(() => "The page may be out of date.", attempt, signal).catch(complain);
  // What a question asks about must not change beneath it.
  const dialog = request.isRefresh && find("dialog[open]", region);
  if (dialog) await new Promise((resolve) => dialog.addEventListener("close", resolve));
  if (signal.aborted) return;
  delete latest[name];
  region.ariaBusy = "false";
  if (!answer) return;

  const old = document.createElement("div");
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  old.append(...region.childNodes);
  region.innerHTML = answer.content;
  if (!request.isRefresh && name === "panel") find("#panel-title").focus();
  else if (!request.isRefresh && focused) region.focus();
  region.dispatchEvent(new CustomEvent("drawn", { bubbles: true, detail: request }));
  if (request.isRefresh) carryOver(old, region, focused);
}

function carryOver(old, region, focused) {
  for (const { id, open } of findAll("details", old)) {
    document.getElementById(id)?.toggleAttribute("open", open);
  }
  for (const playing of findAll("audio", old).filter((audio) => !audio.paused)) {
    findAll("audio", region).find((audio) => audio.src === playing.src)?.replaceWith(playing);
  }
  // A field's id has its caller's, so what was typed for one caller never passes to another.
  for (const { id, value, defaultValue } of findAll("[type=text]", old)) {
    if (value !== defaultValue) Object.assign(document.getElementById(id) ?? {}, { value });
  }
  if (!focused) return;
  const twin = focused.isConnected ? focused : document.getElementById(focused.id);
  twin?.focus({ preventScroll: true });
  if (twin && focused.type === "text") twin.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  if (document.activeElement !== twin) (find("#panel-title", region) ?? region).focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.dataset.swap, new URL(link.getAttribute("href"), location).searchParams);
});

addEventListener("popstate", () => {
  const query = new URLSearchParams(location.search);
  find("#filter").search.value = query.get("search") ?? "";
  find("#filter").order.value = query.get("order") ?? "calls";
  for (const name of Object.keys(PARAMETERS)) draw(name, false);
});
