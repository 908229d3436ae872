// Alerts and keywords that nobody has acknowledged: in a banner, and in the tab's title.

import { $, element } from "./dom.js";
import { clock, listed, tally, timeOfDay, who } from "./marks.js";

const TITLE = document.title;

const listenedTo = new Set(); // their marks stay up, whatever is on show
let onShow = null;
let subject = null; // {take, mark}

const unseenOf = (take) => take?.marks.filter(({ seen }) => !seen) ?? [];

/** Call with a take that has gone on show, or has a new mark. It must not wait for a frame: a hidden tab has none. */
export function showBanner(take, isOnShow) {
  if (take.live) listenedTo.add(take);
  if (isOnShow) onShow = take;
  update();
}

export function dropFromBanner(take) {
  listenedTo.delete(take);
  update();
}

function update() {
  const take = [...listenedTo].findLast((each) => unseenOf(each).length) ?? onShow;
  const unseen = unseenOf(take);
  $("banner").hidden = !unseen.length;
  document.title = unseen.length ? `▲ ${tally(unseen)} · ${TITLE}` : TITLE;
  if (!unseen.length) return;
  const alerts = unseen.filter(({ kind }) => kind === "alert");
  const mark = (alerts.length ? alerts : unseen).at(take.recording.file ? 0 : -1);
  const day = take.timeOfDay(mark.start);
  const what = mark.kind === "alert" ? "Stress alert" : `Keyword “${mark.word}”`;
  subject = { take, mark };
  $("banner").classList.toggle("of-keywords", !alerts.length);
  $("banner-count").textContent = tally(unseen);
  $("banner-text").replaceChildren(
    element("strong", {}, `${what} at ${day ? timeOfDay(day) : clock(mark.start)}`),
    element("bdi", {}, ` ${listed([who(mark), mark.text && `“${mark.text}”`])}`),
  );
}

export function onBannerMark(go) {
  $("banner-show").addEventListener("click", () => go(subject.take, subject.mark));
}

$("banner-close").addEventListener("click", () => {
  for (const mark of subject.take.marks) mark.seen = true;
  update();
  if ($("banner").hidden) $("listen").focus({ preventScroll: true });
});
