"""Fits a low-rank adapter (LoRA) to an embedding model, with a layer for each kind of answer.

Only the adapter and those layers are saved. `agent.language.classifier` runs the same sums.
"""

import random
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from agent.language.embeddings import DIMENSIONS
from agent.language.reading import Intent, Label, Role
from training.dataset import Example

RANK = 32
BATCH = 32
_IGNORED = -100


class Adapted(nn.Module):
    """A frozen linear layer, plus a trained change of low rank."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, RANK, bias=False)
        self.up = nn.Linear(RANK, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, values: Tensor) -> Tensor:
        return self.frozen(values) + self.up(self.down(values))


class Network(nn.Module):
    """An embedding model, adapted from `first_layer` up."""

    def __init__(self, base: str, learning_rate: float, first_layer: int = 0) -> None:
        super().__init__()
        self.learning_rate = learning_rate
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        self.base = AutoModel.from_pretrained(
            base, add_pooling_layer=False, attention_probs_dropout_prob=0
        ).requires_grad_(False)
        for block in self.base.encoder.layer[first_layer:]:
            for name, layer in list(block.named_modules()):
                if isinstance(layer, nn.Linear):
                    block.set_submodule(name, Adapted(layer))
        sizes = {"whole": Label, "anywhere": Label, "intent": Intent, "role": Role}
        self.heads = nn.ModuleDict(
            {name: nn.Linear(DIMENSIONS, len(names)) for name, names in sizes.items()}
        )
        nn.init.constant_(self.heads["whole"].bias, -4)  # Most labels are absent.
        self.dropout = nn.Dropout(0.1)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.dropout(self.base(ids, attention_mask=mask).last_hidden_state)
        mean = (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        anywhere = self.heads["anywhere"](tokens).masked_fill(mask[..., None] == 0, -1e4).amax(1)
        labels = self.heads["whole"](mean) + anywhere
        return labels, self.heads["intent"](mean), self.heads["role"](tokens)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what was trained, with an adapter's halves under its layer's name in ONNX."""
        trained = {}
        for name, layer in self.base.named_modules():
            if isinstance(layer, Adapted):
                path = name.replace(".", "/").replace("layer/", "layer.")
                trained |= {f"/{path}/down": layer.down.weight, f"/{path}/up": layer.up.weight}
        for name, head in self.heads.items():
            trained[name] = torch.cat([head.weight, head.bias[:, None]], dim=1)
        return {name: weights.detach().T.half().numpy() for name, weights in trained.items()}


def loss_of(network: Network, batch: list[Example]) -> Tensor:
    tokens = network.tokenizer(
        [example.text for example in batch],
        padding=True,
        return_offsets_mapping=True,
        return_tensors="pt",
    )
    labels, intents, roles = network(tokens.input_ids, tokens.attention_mask)
    right_labels = [[float(label in example.labels) for label in Label] for example in batch]
    right_intents = [list(Intent).index(example.intent) for example in batch]
    right_roles = list(map(role_of_each_token, batch, tokens.offset_mapping.tolist()))
    losses = [
        functional.binary_cross_entropy_with_logits(
            labels, torch.tensor(right_labels), reduction="sum"
        ),
        functional.cross_entropy(
            intents, torch.tensor(right_intents), reduction="sum", label_smoothing=0.05
        ),
        functional.cross_entropy(roles.transpose(1, 2), torch.tensor(right_roles), reduction="sum"),
    ]
    return (losses[0] + losses[1] / 2 + losses[2]) / len(batch)


def role_of_each_token(example: Example, offsets: list[list[int]]) -> list[int]:
    def role(start: int, end: int) -> int:
        if start == end or not example.is_marked:
            return _IGNORED
        marked = (role for first, last, role in example.marks if first < end and start < last)
        return list(Role).index(next(marked, Role.NONE))

    return [role(start, end) for start, end in offsets]


def batches(examples: list[Example]) -> list[list[Example]]:
    """Shuffle into batches of about one length, so that little time goes on padding."""
    ordered = sorted(examples, key=lambda example: len(example.text) * random.uniform(0.85, 1.15))
    made = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    return random.sample(made, len(made))


def fit(network: Network, epochs: list[list[Example]]) -> Iterator[float]:
    """Train on each list of examples in turn, and yield its mean loss."""
    plan = list(map(batches, epochs))
    trained = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        max_lr=network.learning_rate,
        total_steps=sum(map(len, plan)),
        pct_start=0.08,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    network.train()
    for epoch in plan:
        total = 0.0
        for batch in epoch:
            loss = loss_of(network, batch)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 2)
            optimiser.step()
            schedule.step()
            total += loss.item()
        yield total / len(epoch)
