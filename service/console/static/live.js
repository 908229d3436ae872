// One spell of listening: from the microphone, through a stream, into a take.

import { addToLog } from "./log.js";
import { spoken } from "./marks.js";
import { openMicrophone } from "./microphone.js";
import { announce, complain } from "./notices.js";
import { Stream } from "./stream.js";
import { Take } from "./take.js";
import { isTalking } from "./talk.js";
import { noteChunk, setLive, show } from "./timeline.js";

const LONGEST_DEAD_AIR = 4; // seconds

/** Resolves, once audio flows, to {configure(options), stop(), ended}. `ended` resolves to null or an Error. */
export async function startListening(chosenOptions) {
  const microphone = await openMicrophone();
  let take, lost;
  let dead = true;
  let talking = false;
  let stream = null;
  const hear = (event) => {
    take.addEvent(event);
    if (["final", "keyword", "alert"].includes(event.type)) addToLog(event, take.result.styles);
    // Only matches: the microphone may hear the screen reader, and each announcement would cause the next.
    if (event.type === "final" && event.text) announce(spoken(event));
    if (event.type === "alert") announce(`Stress alert ${event.state}`);
  };
  const stop = () => {
    microphone.close();
    stream?.end();
  };
  try {
    stream = new Stream(microphone.rate, chosenOptions(), hear); // read now: the user may have typed meanwhile
    const { styles, frame_step, warnings } = await stream.ready;
    take = new Take({ styles, frame_step, warnings });
    microphone.start(
      (chunk) => {
        const wasTalking = talking;
        talking = isTalking();
        if (!talking && !wasTalking) return stream.send(chunk.slice(0, 0)); // it keeps the stream open
        take.addSound(chunk, microphone.rate, 32768);
        noteChunk();
        if (dead && chunk.some(Boolean)) dead = false;
        if (dead && take.result.duration > LONGEST_DEAD_AIR) {
          dead = false;
          complain("No sound yet", new Error("the microphone gives pure silence. Check that it is not muted"));
        }
        stream.send(chunk);
        if (!talking) stream.flush();
      },
      (error) => {
        lost = error;
        stop();
      },
    );
  } catch (error) {
    stop();
    throw error;
  }
  show(take);
  setLive(true);
  const ended = stream.closed.then((failure) => {
    microphone.close();
    setLive(false);
    return failure ?? lost ?? null;
  });
  return { configure: (changes) => stream.configure(changes), stop, ended };
}
