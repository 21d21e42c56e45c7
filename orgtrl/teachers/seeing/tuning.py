"""The `teacher` stage for a teacher that sees: three adapters, each saved as a model."""

import math
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from orgtrl.datasets.corpus import Corpus
from orgtrl.features.batches import Features
from orgtrl.models.folder import write_model
from orgtrl.models.vision_language.model import STREAM
from orgtrl.models.vision_language.settings import AdapterSettings
from orgtrl.system.files import replacing, write_json
from orgtrl.system.progress import is_main_process, note
from orgtrl.teachers.seeing.videos import HALVES, WHOLE, halves
from orgtrl.teachers.settings import TeacherSettings
from orgtrl.training.adapter import AdapterTask, with_new_adapter
from orgtrl.training.checkpoint import Checkpoint
from orgtrl.training.contexts import Contexts
from orgtrl.training.fit import plan_of
from orgtrl.training.history import History
from orgtrl.training.loop import Trainer
from orgtrl.training.optimiser import assign
from orgtrl.training.settings import TrainSettings

# As in the `pretrained` preset.
_RECIPE = TrainSettings(patience=0, min_epoch_steps=12, schedule="cosine", clip_norm=1.0)


def tune(
    settings: TeacherSettings,
    shape: AdapterSettings,
    dataset: Path,
    features_folder: Path,
    output: Path,
    curves: Path,
) -> None:
    features = Features(features_folder, [STREAM])
    train, val = Corpus.read(dataset, "train"), Corpus.read(dataset, "val")
    corpora = dict(zip(HALVES, halves(train), strict=True)) | {WHOLE: train}
    own = ("epochs", "learning_rate", "batch_size", "seed")
    training = replace(_RECIPE, **{name: getattr(settings, name) for name in own})
    model = with_new_adapter(features, shape, settings.seed)
    contexts = Contexts(model, features)
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    start = [weight.detach().clone() for weight in weights]
    inputs = [dataset / "train.json", dataset / "val.json", features.stores[STREAM].path]
    checkpoints = {name: Checkpoint("teacher", (name, training, shape), inputs) for name in corpora}

    with replacing(output) if is_main_process() else nullcontext(output) as scratch:
        for name, corpus in corpora.items():
            note(f"teacher: tuning {output / name} on {len(corpus.captions):,} videos")
            assign(weights, start)
            task = AdapterTask(model, training, contexts, (corpus, val))
            trainer = Trainer(task, plan_of(training))
            save = partial(_save, task)
            trainer.fit(checkpoints[name], curves, save, scratch / name, keep_checkpoint=True)
        if is_main_process():
            perplexity = math.exp(min(row["val_loss"] for row in trainer.history))
            about = {"model": model.recipes[STREAM]["source"], "context": "video"}
            summary = {"untrained": False, "val_perplexity": perplexity, "history": trainer.history}
            write_json(scratch / "teacher.json", about | summary)
    for checkpoint in checkpoints.values():
        checkpoint.discard()


def _save(task: AdapterTask, folder: Path, history: History) -> None:
    write_model(replace(task.finished(), history={"train": history}), folder)
