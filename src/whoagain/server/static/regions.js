// The roster and the panel are drawn by the server. The address says what each of them shows.

import { ask, complain, find, findAll } from "./page.js";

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
  const request = { isRefresh: isRefresh && latest[name]?.isRefresh !== false };
  latest[name] = request;
  region.ariaBusy = "true";
  const html = await ask(`/parts/${name}${location.search}`).then((got) => got.text(), complain);
  if (latest[name] !== request) return;
  delete latest[name];
  region.ariaBusy = "false";
  if (html === undefined) return;

  const old = document.createElement("div");
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const wasAsking = find("dialog[open]", region);
  old.append(...region.childNodes);
  region.innerHTML = html;
  if (!request.isRefresh && name === "panel") find("#panel-title").focus();
  else if (!request.isRefresh && focused) region.focus();
  region.dispatchEvent(new CustomEvent("drawn", { bubbles: true, detail: { old, ...request } }));
  if (request.isRefresh) carryOver(old, region, focused);
  if (request.isRefresh && wasAsking) document.getElementById(wasAsking.id)?.showModal();
}

function carryOver(old, region, focused) {
  for (const { id, open } of findAll("details", old)) {
    document.getElementById(id)?.toggleAttribute("open", open);
  }
  for (const playing of findAll("audio", old).filter((audio) => !audio.paused)) {
    const twins = findAll("audio", region).filter((audio) => audio.src === playing.src);
    twins.find((audio) => audio.checkVisibility())?.replaceWith(playing);
  }
  if (!focused) return;
  const twin = focused.isConnected ? focused : document.getElementById(focused.id);
  if (twin && focused.type === "text") twin.value = focused.value;
  twin?.focus({ preventScroll: true });
  if (document.activeElement !== twin) (find("#panel-title", region) ?? region).focus();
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
