"""OWL's text encoder, which is CLIP's. In NumPy, new names take a moment and need neither torch nor the network."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open

from yolocli.geometry.scores import sigmoid

TEXT_ENCODER, TOKENIZER = "text.safetensors", "tokenizer.json"


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.file = safe_open(folder / TEXT_ENCODER, "numpy")
        self.settings = json.loads(self.file.metadata()["settings"])
        self.positions = self.file.get_tensor("embeddings.position_embedding.weight")

    def fits(self, text: str) -> bool:
        return len(self.tokenizer.encode(text)) <= len(self.positions)

    def linear(self, name: str, x: np.ndarray) -> np.ndarray:
        rows = x.reshape(-1, x.shape[-1]) @ self.file.get_tensor(f"{name}.weight").T
        return rows.reshape(*x.shape[:-1], -1) + self.file.get_tensor(f"{name}.bias")

    def norm(self, name: str, x: np.ndarray) -> np.ndarray:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.settings["eps"])
        return x * self.file.get_tensor(f"{name}.weight") + self.file.get_tensor(f"{name}.bias")

    def attention(self, name: str, x: np.ndarray) -> np.ndarray:
        texts, tokens, _ = x.shape
        queries, keys, values = (  # [texts, heads, tokens, D / heads]
            self.linear(f"{name}.{kind}_proj", x).reshape(texts, tokens, self.settings["heads"], -1).swapaxes(1, 2)
            for kind in "qkv"
        )
        logits = queries @ keys.swapaxes(2, 3) / keys.shape[-1] ** 0.5
        logits = np.where(np.tri(tokens, dtype=bool), logits, -np.inf)  # a token sees only those before it
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        mixed = weights / weights.sum(-1, keepdims=True) @ values
        return self.linear(f"{name}.out_proj", mixed.swapaxes(1, 2).reshape(x.shape))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, D] unit vectors."""
        encoded = [self.tokenizer.encode(text).ids for text in texts]
        tokens = max(map(len, encoded))
        ids = np.array([row + [0] * (tokens - len(row)) for row in encoded])
        x = self.file.get_tensor("embeddings.token_embedding.weight")[ids] + self.positions[:tokens]
        for number in range(self.settings["layers"]):
            layer = f"encoder.layers.{number}"
            x += self.attention(f"{layer}.self_attn", self.norm(f"{layer}.layer_norm1", x))
            hidden = self.linear(f"{layer}.mlp.fc1", self.norm(f"{layer}.layer_norm2", x))
            x += self.linear(f"{layer}.mlp.fc2", hidden * sigmoid(1.702 * hidden))
        last = self.norm("final_layer_norm", x[np.arange(len(x)), [len(row) - 1 for row in encoded]])
        return unit(last @ self.file.get_tensor("projection.weight").T)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
