"""Sends made-up requests through the inbox, and prints the CPU seconds. Usage: bench.py [SEED]"""

import json
import random
import sys
import time

import inbox

rng = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
vocabulary = [
    "".join(rng.choices("abcdefghijklmnopqrstuvwxyzéß", k=rng.randint(2, 11))) for _ in range(800)
]


def message():
    words = rng.choices(vocabulary, k=rng.randint(20, 120))
    words.insert(rng.randrange(len(words)), f"{rng.choice(vocabulary)}@example.org")
    words.insert(rng.randrange(len(words)), f"+00 {rng.randrange(10**9):09}")
    order = {"number": rng.randrange(10**7), "total": round(rng.random() * 300, 2)}
    return {
        "id": rng.randrange(10**9),
        "tags": rng.choices(vocabulary, k=3),
        "order": order,
        "text": " ".join(words),
    }


def request():
    headers = [
        ("Content-Type", "application/json"),
        ("X-Tenant", rng.choice(vocabulary)),
        ("Accept", "*/*"),
    ]
    return headers, json.dumps([message() for _ in range(20)]).encode()


requests = [request() for _ in range(25)]
start = time.process_time()
for headers, body in requests * 8:
    _, packed = inbox.take_in(headers, body)
    inbox.read_back(packed)
print(time.process_time() - start)
