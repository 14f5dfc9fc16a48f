"""A sentence model as a backbone: texts in, one vector each out. It is its own text side."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hierviz.files.text import read_json
from hierviz.hierarchy.embeddings.sentences import load_sentence_model
from hierviz.networks.backbones.contents import CONFIG, SENTENCE_SETTINGS, TOKENIZER
from hierviz.networks.backbones.features import Features
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.wording import counted

if TYPE_CHECKING:
    from torch import Tensor

_WORD = re.compile(r"\S+")
_USUAL_LIMIT = 512
_BATCH = 32


class SentenceModel:
    def __init__(self, files: ModelFiles, device: str | None = "cpu") -> None:
        from hierviz.networks.backbones.building import loading
        from hierviz.networks.devices import choose_device

        self.files = files
        with loading(files):
            self.network = load_sentence_model(files.folder, files.name, choose_device(device))
        self.network.max_seq_length = token_limit(files)
        self.network.float().eval().requires_grad_(False)

    def __call__(self, texts: Sequence[str]) -> Features:
        """N x D, at unit length."""
        vectors = self.network.encode(
            list(texts), prompt="", batch_size=_BATCH, normalize_embeddings=True,
            show_progress_bar=False,
        )  # fmt: skip
        return np.asarray(vectors, np.float32)

    def by_word(self, text: str) -> tuple[list[str], Callable[[Tensor], Tensor]]:
        """The words that it reads, and a function from how present each is to the features.

        That takes N x words: 1 is the word itself, and 0 a blank in its place. It hooks the
        network, which no other thread may then use.
        """
        import torch

        network, tokenizer = self.network, self.network.tokenizer
        tokens = tokenizer(
            text, truncation=True, max_length=network.max_seq_length, return_tensors="pt",
            return_offsets_mapping=True,
        )  # fmt: skip
        starts, ends = tokens.pop("offset_mapping")[0].numpy().T
        words = [word for word in _WORD.finditer(text) if word.start() < ends.max()]
        # The marks at either end are no word's, and take the column of ones that comes first.
        owners = np.searchsorted([word.start() for word in words], ends) * (ends > starts)
        table = network[0].auto_model.get_input_embeddings()
        blank = table.weight[tokenizer.mask_token_id or tokenizer.pad_token_id]

        def features(present: Tensor) -> Tensor:
            shares = torch.nn.functional.pad(present, (1, 0), value=1)[:, owners, None]
            batch = {name: values.expand(len(present), -1) for name, values in tokens.items()}
            with table.register_forward_hook(lambda _, __, own: blank + shares * (own - blank)):
                return torch.nn.functional.normalize(network(batch)["sentence_embedding"])

        return [word[0] for word in words], features


def token_limit(files: ModelFiles) -> int:
    """How many tokens of a text the model reads."""

    def setting(file: str, key: str) -> Any:
        return read_json(files.folder / file).get(key) if (files.folder / file).exists() else None

    places = setting(CONFIG, "max_position_embeddings") or _USUAL_LIMIT
    stated = setting(SENTENCE_SETTINGS, "max_seq_length")
    return int(
        stated or min(setting("tokenizer_config.json", "model_max_length") or places, places)
    )


def cut_notes(files: ModelFiles, texts: Sequence[str]) -> list[str]:
    """Count the texts whose end the model does not read. This needs no torch."""
    from tokenizers import Tokenizer

    tokenizer, limit = Tokenizer.from_file(str(files.folder / TOKENIZER)), token_limit(files)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # No token is shorter than a byte, and a few mark the ends.
    longer = [text for text in texts if len(text.encode(errors="replace")) + 4 > limit]
    if not (cut := sum(len(tokenizer.encode(text)) > limit for text in longer)):
        return []
    return [
        f"Too long, and so cut: {cut:,} of {counted(len(texts), 'text')}. The model reads the "
        f"first {limit:,} tokens, which is about {limit * 3 // 4:,} words."
    ]
