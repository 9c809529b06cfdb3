// Transcripts in progress are kept in this browser, since the server keeps none.

const PARTS = ["summary", "input", "recording", "labelled", "steps"];

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("whoagain", 1);
opening.onupgradeneeded = () => PARTS.forEach((part) => opening.result.createObjectStore(part));
const database = settled(opening);

async function write(parts, change) {
  const transaction = (await database).transaction(parts, "readwrite");
  for (const part of parts) change(transaction.objectStore(part), part);
  transaction.commit(); // now, in case the page is being closed
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

const reading = async (part) => (await database).transaction(part).objectStore(part);

/** `values` has some of the PARTS. They are saved together or not at all. */
export const keep = (id, values) => write(Object.keys(values), (store, part) => store.put(values[part], id));

export const discard = (id) => write(PARTS, (store) => store.delete(id));

export const summaries = async () => settled((await reading("summary")).getAll());

export async function take(id) {
  const entries = PARTS.map(async (part) => [part, await settled((await reading(part)).get(id))]);
  return { id, ...Object.fromEntries(await Promise.all(entries)) };
}
