// The ways in for files and folders: by button, or by dropping.

import { $, onFiles } from "./dom.js";
import { complain } from "./notices.js";

// What lies beside recordings in a folder. The server judges all else by its content.
const NOT_SOUND =
  /(^|\/)\.|\.(txt|md|jsonl?|[ct]sv|xml|html?|log|pdf|docx?|xlsx?|png|jpe?g|srt|vtt|rttm|textgrid|ini|db)$/i;

const called = (entry, method) => new Promise((resolve, reject) => entry[method](resolve, reject));

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await called(entry, "file")]];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await called(reader, "readEntries")).length;)
    for (const inner of some) found.push(await filesUnder(inner));
  return found.flat();
}

/** `open` gets a list of [path, File]. */
export function onFilesOffered(open) {
  const offer = (files) => {
    const sounds = files.filter(([path]) => !(path.includes("/") && NOT_SOUND.test(path)));
    if (sounds.length) open(sounds);
    else complain("Cannot open the folder", { message: "it holds no recordings" });
  };
  for (const [button, input] of [
    ["open", "file"],
    ["open-folder", "folder"],
  ]) {
    $(button).addEventListener("click", () => $(input).click());
    onFiles($(input), (files) => offer(files.map((file) => [file.webkitRelativePath || file.name, file])));
  }
  const whenFiles = (type, act) =>
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      act(event);
    });
  for (const type of ["dragenter", "dragover"]) whenFiles(type, () => ($("drop").hidden = false));
  whenFiles("drop", ({ dataTransfer }) => {
    $("drop").hidden = true;
    const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesUnder(entry) : [[file.name, file]];
    });
    Promise.all(found).then(
      (lists) => offer(lists.flat()),
      () => complain("Cannot open the folder", { message: "some of it cannot be read" }),
    );
  });
  $("drop").addEventListener("dragleave", () => ($("drop").hidden = true));
}
