// What both views share: asking the server, and telling the user.

export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A refusal is thrown, as an error in the server's own words. */
export async function ask(path, options = {}) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered with status ${response.status}.`);
}

export function say(text) {
  find("#status").textContent = find("#status").title = text;
}

/** With no error, it takes the last one away. */
export function complain(error) {
  find("#problem").hidden = !error;
  find("#problem p").textContent = error?.message ?? "";
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

find("#problem button").addEventListener("click", () => complain());
