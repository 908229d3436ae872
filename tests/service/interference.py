"""How late live streams' traces are while other callers load the same worker. It is a benchmark, not a test.

python tests/service/interference.py 127.0.0.1:8000 SPEECH.wav [--streams 100] [--seconds 10] [--only TEXT]
"""

import argparse
import asyncio
import io
import json
import random
import time
from contextlib import suppress
from functools import partial

import httpx
import numpy as np
import soundfile
from websockets.asyncio.client import connect

from stentor.engine.audio.files import read_audio

RATE, CHUNK = 16000, 1600


async def started(address, **options):
    socket = await connect(f"ws://{address}/v1/stream", compression=None, proxy=None, close_timeout=0)
    await socket.send(json.dumps({"type": "start", "options": options}))
    ready = json.loads(await socket.recv())
    assert ready["type"] == "ready", ready
    return socket


async def speak(socket, samples, paced):
    began, step = time.monotonic(), CHUNK if paced else 20 * CHUNK
    for first in range(0, len(samples), step):
        await asyncio.sleep(began + (first + step) / RATE - time.monotonic() if paced else 0)
        await socket.send(samples[first : first + step].tobytes())
    await socket.send('{"type": "end"}')


async def live(socket, samples, delay):
    """For each trace event, the time from its first frame being spoken to its arrival."""
    await asyncio.sleep(delay)
    began, speaking = time.monotonic(), asyncio.create_task(speak(socket, samples, paced=True))
    events = ((json.loads(message), time.monotonic()) async for message in socket)
    ages = [now - began - event["start"] async for event, now in events if event["type"] == "trace"]
    await speaking
    return ages


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address")
    parser.add_argument("speech")
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--only", default="", help="skip the loads whose names lack this")
    args = parser.parse_args()
    clip = np.concatenate((read_audio(args.speech, RATE), np.random.default_rng(0).normal(0, 2e-4, RATE)))
    long = np.resize((clip.clip(-1, 1) * 32767).astype("<i2"), 600 * RATE)
    upload = io.BytesIO()
    soundfile.write(upload, long, RATE, format="WAV")
    http = httpx.AsyncClient(base_url=f"http://{args.address}", timeout=600, trust_env=False)
    default = (await http.get("/v1/models")).json()["default"]
    commands = (await http.get(f"/v1/models/{default}")).json()["commands"]

    async def files(**options):
        form = {"files": {"file": io.BytesIO(upload.getvalue())}, "data": {"options": json.dumps(options)}}
        (await http.post("/v1/recognize", **form)).raise_for_status()

    async def flood(paced=False, **options):
        await asyncio.sleep(random.random() * paced)
        async with await started(args.address, trace=False, **options) as socket, asyncio.TaskGroup() as group:
            group.create_task(speak(socket, long, paced))
            async for _ in socket:
                pass

    async def grammar():
        phrases = [" ".join(random.choices(commands, k=4)) for _ in range(5000)]
        await (await started(args.address, phrases=phrases)).close()

    async def repeat(work):
        while True:
            await work()

    for name, others in {
        "nothing else": [],
        "4 long uploads": [files] * 4,
        "10 streams sent flat out": [flood] * 10,
        "new 5,000-phrase grammars": [grammar],
        "4 uploads with transcripts": [partial(files, transcribe=True)] * 4,
        "16 streams with transcripts": [partial(flood, paced=True, transcribe=True)] * 16,
    }.items():
        if others and args.only not in name:
            continue
        sockets = [await started(args.address) for _ in range(args.streams)]
        loads = asyncio.gather(*map(repeat, others))
        voices = (long[number * CHUNK :][: args.seconds * RATE] for number in range(args.streams))
        ages = np.concatenate(
            await asyncio.gather(*(live(*pair, random.random()) for pair in zip(sockets, voices, strict=True)))
        )
        loads.cancel()
        with suppress(asyncio.CancelledError):
            await loads
        median, worst = 1000 * np.percentile(ages, [50, 99])
        print(f"{name:28} trace age: median {median:.0f} ms, p99 {worst:.0f} ms", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
