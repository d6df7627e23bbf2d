"""Many API clients at once, on loopback: `python benchmarks/load.py [CLIENTS] [SECONDS]`."""

import itertools
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from gradio_client import Client, handle_file
from gradio_client.utils import QueueError
from harness import demo, jpeg, portrait

from fpdf_hf import DeepfakeDetector


def visit(address, cases, deadline):
    client, outcomes = Client(address, verbose=False), []
    for file, expected in itertools.cycle(cases):
        if (start := time.monotonic()) > deadline:
            break
        try:
            report = client.predict(handle_file(file), api_name="/analyze")
            outcome = "right" if report == expected else "wrong"
        except QueueError:
            outcome = "busy"
            time.sleep(0.5)
        outcomes.append((outcome, time.monotonic() - start))
    return outcomes


def main(clients=20, seconds=300):
    detector, cases, memory = DeepfakeDetector.from_pretrained(), [], []
    with tempfile.TemporaryDirectory() as folder, demo() as (address, server):
        for index in range(50):
            # Each has a size of its own, so that a swapped answer shows. One in ten is cut off.
            content = jpeg(portrait(400 + 8 * index))[: None if index % 10 else 3000]
            (file := Path(folder, f"{index}.jpg")).write_bytes(content)
            cases.append((file, detector(content).to_dict() | {"source": file.name}))
        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(clients) as pool:
            turns = [cases[at % 50 :] + cases[: at % 50] for at in range(0, 3 * clients, 3)]
            visits = [pool.submit(visit, address, turn, deadline) for turn in turns]
            for _ in range(5):
                time.sleep(seconds / 5)
                memory.append(psutil.Process(server.pid).memory_info().rss // 10**6)
        outcomes = [outcome for one in visits for outcome in one.result()]
    waits = statistics.quantiles([wait for outcome, wait in outcomes if outcome == "right"], n=20)
    print(dict(Counter(outcome for outcome, _ in outcomes)))
    print(f"seconds to an answer: median {waits[9]:.1f}, 95th percentile {waits[18]:.1f}")
    print(f"server memory in MB after each fifth of the run: {memory}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
