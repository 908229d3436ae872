// Saving the take. The server writes every format; JSON is the result itself.

import { json, request } from "./api.js";
import { $, element } from "./dom.js";
import { complain, withdraw } from "./notices.js";
import { currentTake } from "./timeline.js";

let formats = [];

export async function loadFormats() {
  const chosen = $("format").value;
  formats = (await json("v1/formats")).formats.filter(({ unavailable }) => !unavailable);
  const choices = [{ name: "json", title: "JSON" }, ...formats];
  $("format").replaceChildren(...choices.map(({ name, title }) => new Option(title, name, false, name === chosen)));
}

async function download() {
  const { result, recording } = currentTake();
  const { file } = recording;
  const format = formats.find(({ name }) => name === $("format").value);
  let blob;
  if (format) {
    const body = JSON.stringify(format.needs_trace ? result : { ...result, trace: undefined, traces: undefined });
    const query = new URLSearchParams(file ? { file: file.name } : {});
    blob = await (await request(`v1/formats/${format.name}?${query}`, { method: "POST", body })).blob();
  } else {
    blob = new Blob([JSON.stringify(result)], { type: "application/json" });
  }
  const stem = file ? file.name.replace(/\.[^.]*$/, "") : "microphone";
  const link = element("a", { href: URL.createObjectURL(blob), download: stem + (format?.suffix ?? ".json") });
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}

$("download").addEventListener("click", () => {
  withdraw("Cannot download");
  download().catch(({ message }) => complain("Cannot download", { message }));
});
