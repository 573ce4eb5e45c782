"""Trains the classifier for English, or the one for the other languages."""

import argparse
import random
from pathlib import Path

import numpy as np
import torch

from agent.language import hub
from training import dataset, detector
from training.dataset import Example
from training.network import Network, fit
from training.variations import varied

FOLDER = Path(__file__).parent.parent / "agent/language"
ENGLISH_BASE = "sentence-transformers/all-MiniLM-L6-v2"
"""The English embedding model, before it was converted to ONNX."""
ENGLISH_SHARE = 0.12
"""How much of the English examples each later epoch repeats, so that they are not forgotten."""


def train_english() -> None:
    examples = dataset.load()
    network = Network(ENGLISH_BASE, learning_rate=3e-3)
    run(network, [varied(examples) for _ in range(5)])
    np.savez_compressed(
        FOLDER / "weights.npz", trained_on=dataset.digest(examples), **network.arrays()
    )


def train_multilingual() -> None:
    """Learn from the many English examples first, since most of that carries over."""
    english, others = dataset.load_multilingual()
    network = Network(hub.MULTILINGUAL.name, learning_rate=2e-3, first_layer=4)
    run(network, [varied(english)])
    repeated = int(len(english) * ENGLISH_SHARE)
    run(network, [varied(others) + random.sample(english, repeated) for _ in range(4)])
    digest = dataset.digest(english + others, hub.MULTILINGUAL)
    np.savez_compressed(FOLDER / "multilingual.npz", trained_on=digest, **network.arrays())
    np.savez_compressed(FOLDER / "detector.npz", **detector.fit(english + others))


def run(network: Network, epochs: list[list[Example]]) -> None:
    for number, loss in enumerate(fit(network, epochs), start=1):
        print(f"Epoch {number} of {len(epochs)}: loss {loss:.3f}", flush=True)


def main() -> None:
    trainers = {"english": train_english, "multilingual": train_multilingual}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=trainers, help="train only this classifier")
    only = parser.parse_args().only
    for train in [trainers[only]] if only else trainers.values():
        random.seed(0)
        torch.manual_seed(0)
        train()


if __name__ == "__main__":
    main()
