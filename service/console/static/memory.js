// What the page remembers. A browser that blocks site data throws at any touch of storage; then it lasts until a reload.

function storage(name) {
  try {
    return window[name];
  } catch {
    return {};
  }
}

export const forThisTab = storage("sessionStorage");
export const forGood = storage("localStorage");

let database = null;

/** Calls a method of IndexedDB's store of recordings, and resolves once the change is committed. */
export async function inStore(method, argument) {
  database ??= new Promise((resolve, reject) => {
    const opening = indexedDB.open("stentor", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("recordings", { keyPath: "id" });
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  const transaction = (await database).transaction("recordings", "readwrite");
  const request = transaction.objectStore("recordings")[method](argument);
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

export function askBeforeLeaving(wouldLoseWork) {
  addEventListener("beforeunload", (event) => wouldLoseWork() && event.preventDefault());
}
