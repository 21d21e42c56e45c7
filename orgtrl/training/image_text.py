"""The vocabulary as an image-text model such as SigLIP 2 embeds it, for the word prior."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from orgtrl.datasets.vocabulary import SPECIALS, Vocabulary
from orgtrl.system import hub
from orgtrl.system.cache import cache_root, read_entry, write_entry
from orgtrl.system.code import code_digest
from orgtrl.system.devices import default_device, fast_dtype
from orgtrl.system.eight_bits import eight_bits_help, to_eight_bits
from orgtrl.system.errors import OrgtrlError, first_line
from orgtrl.system.files import digest_value
from orgtrl.system.lanes import map_in_lanes
from orgtrl.system.loading import load_pretrained
from orgtrl.system.progress import progress

_COMMONEST_WORDS = 4000  # rarer ones are all but never written, and each costs a full pass
_BATCH = 32


def word_embeddings(source: str, vocabulary: Vocabulary, int8: bool = False) -> Tensor:
    """[D, dim], zero for the special tokens and the rarest words."""
    weights = hub.fetch(source, "model.word_prior", (*hub.MODEL, hub.TOKENIZER))
    words = vocabulary.words[len(SPECIALS) :][:_COMMONEST_WORDS]
    int8 = int8 and eight_bits_help(default_device())
    key = digest_value([weights.identity, code_digest(__name__), int8])
    folder = cache_root() / "words" / key[:32]
    entries = {word: folder / digest_value(word)[:32] for word in words}
    if new := [word for word, entry in entries.items() if not read_entry(entry)]:
        # Strict, so that the lanes run to their end and give torch its threads back.
        for word, vector in zip(new, _embed(source, weights.path, new, int8), strict=True):
            write_entry(entries[word], save({"embedding": vector}))
    found = torch.stack([load(read_entry(entry) or b"")["embedding"] for entry in entries.values()])
    embeddings = found.new_zeros(len(vocabulary), found.shape[1])
    embeddings[len(SPECIALS) : len(SPECIALS) + len(words)] = found
    return embeddings


def _embed(source: str, folder: Path | None, words: Sequence[str], int8: bool) -> Iterator[Tensor]:
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        if folder is None:
            raise ValueError("an untrained model knows no words")
        model = load_pretrained(transformers.SiglipTextModel, folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise OrgtrlError(
            f"model.word_prior: {source} does not load as a SigLIP model: {first_line(error)}"
        ) from None
    device = default_device()
    model.to(device, fast_dtype(device, training=False)).requires_grad_(False)
    if int8:
        to_eight_bits(model)
    # SigLIP was trained on text padded to its full length, and reads its last position.
    padding = {"padding": "max_length", "max_length": model.config.max_position_embeddings}
    # Whole batches, so that a word's rounding does not depend on how many others were new.
    whole = [*words, *[words[0]] * (-len(words) % _BATCH)]
    ids = tokenizer(whole, truncation=True, return_tensors="pt", **padding)["input_ids"]
    batches = ids.to(device).split(_BATCH)
    mapping = map_in_lanes if device.type == "cpu" else map
    outputs = mapping(lambda batch: model(batch).pooler_output.float().cpu(), batches)
    for number, vectors in enumerate(
        progress(outputs, "word prior", "batches", total=len(batches))
    ):
        yield from vectors[: len(words) - number * _BATCH]
