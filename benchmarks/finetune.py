"""Tuning the adapter on five captions a video, against `transformers` with `peft`.

Both take the same steps from the same start, for the preset's three epochs, and so reach the same
validation loss. Both read visual tokens that were extracted before, which is the baseline's best.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from benchmarks.measure import (
    Context,
    Results,
    require_agreement,
    result,
    seconds,
    without_cudnn_attention,
)
from benchmarks.vision_language import WORDS, default_model, stock
from orgtrl.datasets.corpus import Corpus
from orgtrl.features.batches import Features
from orgtrl.features.store import write_store
from orgtrl.models.vision_language import adapter
from orgtrl.models.vision_language.model import STREAM, VisionLanguageModel
from orgtrl.system.devices import autocast, fast_dtype
from orgtrl.training.adapter import AdapterTask, Example
from orgtrl.training.contexts import Contexts
from orgtrl.training.fit import plan_of
from orgtrl.training.loop import Trainer
from orgtrl.training.settings import TrainSettings

_CAPTIONS, _EPOCHS, _IGNORED = 5, 3, -100


def run(context: Context) -> Results:
    folder, about = default_model(context)
    videos, each_step = (96, 4) if context.on_gpu else (2, 2)
    task = _task(context, folder, videos, each_step)
    rival = _with_our_adapter(stock(folder, context.device)[0], task, context.scratch / "adapter")
    trainer = Trainer(task, plan_of(task.settings))
    steps = [step for epoch in range(_EPOCHS) for step in trainer.epoch(epoch)]
    weights = [weight for weight in rival.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, task.settings.learning_rate, weight_decay=0, fused=True)

    def train_rival() -> None:
        for step in steps:
            optimiser.zero_grad()
            _loss(rival, task, step).backward()
            optimiser.step()

    with torch.no_grad():
        start = task.validate()[task.metric]
    ours, theirs = seconds(lambda: list(trainer.train(steps))), seconds(train_rival)
    with torch.no_grad():
        losses = task.validate()[task.metric], _loss(rival, task, task.validation).item()
    check_losses(start, *losses)
    if context.on_gpu:
        theirs = min(theirs, seconds(without_cudnn_attention(train_rival)))
    more = {"val_loss": losses[0], "baseline_val_loss": losses[1], **about}
    yield "finetune", result(_EPOCHS * videos / ours, _EPOCHS * videos / theirs, "videos/s", **more)


def check_losses(start: float, ours: float, theirs: float) -> None:
    """Against how far training has moved the loss, so that learning nothing cannot pass."""
    require_agreement("the falls in validation loss", abs(ours - theirs) / abs(start - theirs), 0.1)


def _task(context: Context, folder: Path, videos: int, each_step: int) -> AdapterTask:
    model = VisionLanguageModel.untuned(str(folder), context.device)
    torch.manual_seed(0)
    adapter.add(model.network, rank=8)
    rng, ids = np.random.default_rng(0), [f"video{n}" for n in range(videos + 1)]
    recipe, family = model.recipes[STREAM], model.network.family
    shape = (len(ids), recipe["keyframes"], family.tokens_per_frame, family.token_width)
    tokens = rng.standard_normal(shape).astype(np.float16)
    attributes = {"recipe": recipe, "video_ids": ids, "broken": {}}
    store = context.scratch / f"{STREAM}.zarr"
    write_store(store, attributes, len(ids), lambda row: {"features": tokens[row]})
    captions = {
        video: [" ".join(rng.choice(WORDS, rng.integers(6, 14))) for _ in range(_CAPTIONS)]
        for video in ids
    }
    val = Corpus("val", {ids[0]: captions.pop(ids[0])}, [])
    settings = TrainSettings(batch_size=each_step * _CAPTIONS, learning_rate=6e-4, epochs=_EPOCHS)
    contexts = Contexts(model, Features(context.scratch))
    return AdapterTask(model, settings, contexts, (Corpus("train", captions, []), val))


def _with_our_adapter(model: Any, task: AdapterTask, folder: Path) -> Any:
    import peft

    adapter.write(task.model.network, folder, "base")
    return peft.PeftModel.from_pretrained(model, folder, is_trainable=True)


def _loss(model: Any, task: AdapterTask, examples: list[Example]) -> Tensor:
    """A padded row for each caption, with logits only where there is something to predict."""
    prompt, device = task.model.prompt_tokens, task.device
    answers = [torch.tensor(answer) for _, own in examples for answer in own]
    targets = pad_sequence(answers, batch_first=True, padding_value=_IGNORED).to(device)
    tokens = torch.cat([prompt.expand(len(answers), -1), targets[:, :-1].clamp(min=0)], 1)
    videos = [video for video, own in examples for _ in own]
    visual = task.contexts.features.inputs(videos, device)[STREAM]
    is_visual = (tokens == model.config.image_token_id)[..., None]
    embeddings = model.get_input_embeddings()(tokens).masked_scatter(
        is_visual, visual.to(model.dtype)
    )
    adapted = [len(task.model.network.cue) + targets.shape[1] - 1] * len(answers)
    options = {"logits_to_keep": targets.shape[1], "use_cache": False, "alora_offsets": adapted}
    with autocast(device, fast_dtype(device, training=True)):
        outputs = model(inputs_embeds=embeddings, **options)
    return F.cross_entropy(outputs.logits.float().flatten(0, 1), targets.flatten())
