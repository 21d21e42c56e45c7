"""Epochs, validation, early stopping and resuming."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from orgtrl.system import distributed
from orgtrl.system.devices import BatchSize, note_device, prefetch
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.progress import is_main_process, note, progress
from orgtrl.training.checkpoint import Checkpoint
from orgtrl.training.curves import Curves
from orgtrl.training.gradients import Batch, Gradients
from orgtrl.training.history import INITIAL_LOSS, History, diverged
from orgtrl.training.optimiser import Optimiser, Plan, assign

Save = Callable[[Path, History], None]
_CHECK_STEPS = 50  # looking at the loss waits for the GPU, so it is done seldom


class Task(ABC):
    network: nn.Module  # its parameters that require a gradient are trained
    metric: str | None = None  # the epoch with the best is kept; None keeps the last
    lower_is_better = False
    may_keep_start = False
    loss_should_fall = True
    uses_graphs = False

    @abstractmethod
    def epoch(self, rng: np.random.Generator) -> Sequence[Any]:
        """Each step's examples, for all processes together. Every epoch is equally long."""

    @abstractmethod
    def load(self, step: Any) -> Batch:
        """The examples that `distributed.share(step)` picks: all, unless there are other processes
        or memory is short. It may run in a thread, and draws no random numbers."""

    def complete(self, batch: Batch) -> Batch:
        """Add whatever the network must compute first."""
        return batch

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """This batch's term of the step's loss: the terms of all shares are added."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...


class Trainer:
    def __init__(self, task: Task, plan: Plan) -> None:
        self.task, self.plan = task, plan
        self.weights: list[Tensor] = [w for w in task.network.parameters() if w.requires_grad]
        self.epoch_steps = len(self.epoch(0))
        self.optimiser = Optimiser(self.weights, plan, plan.epochs * self.epoch_steps)
        self.gradients = Gradients(task.loss, self.weights, task.uses_graphs)
        self.micro_batch = BatchSize(2**31, "training example")  # whole steps, until one fails
        self.best = [weight.detach().clone() for weight in self.weights if task.metric]
        self.loss_sum = torch.zeros((), device=self.gradients.device)
        self.initial_loss = 0.0
        self.step = 0
        self.history: History = []

    def epoch(self, number: int) -> Sequence[Any]:
        return self.task.epoch(np.random.default_rng([self.plan.seed, number]))

    def train(self, steps: Iterable[Any]) -> Iterator[None]:
        """Take the steps, yielding after each."""

        def load_ahead(step: Any) -> tuple[Any, Batch | None]:
            fits = distributed.share_size(step) <= self.micro_batch.size
            return step, self.task.load(step) if fits else None

        for step, batch in prefetch(map(load_ahead, steps)):
            self._train_step(step, batch)
            yield

    def _train_step(self, step: Any, whole: Batch | None) -> None:
        examples = distributed.share_size(step)

        def accumulate(size: int) -> Tensor:
            # Seeding each step makes a resumed run draw what an unbroken one would.
            entropy = np.random.SeedSequence([self.plan.seed, self.step, distributed.rank()])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
            count = math.ceil(examples / size)
            batches = [whole] if whole and count <= 1 else self._micro_batches(step, count)
            return self.gradients.accumulate(map(self.task.complete, batches))

        loss = self.gradients.exchange(self.micro_batch.fitting(accumulate, examples))
        self.loss_sum += loss
        self.optimiser.step()
        if not self.step:
            self.initial_loss = loss.item()
        self.step += 1

    def _micro_batches(self, step: Any, count: int) -> Iterator[Batch]:
        self.gradients.stop_using_graphs()
        for number in range(count):
            with distributed.micro_batch(number, count):
                batch = self.task.load(step)
            yield batch

    def fit(
        self,
        checkpoint: Checkpoint,
        curves: Path,
        save: Save,
        output: Path,
        keep_checkpoint: bool = False,
    ) -> None:
        """Train, put the kept weights into the network, and `save` it to `output`."""
        stage = checkpoint.stage
        note_device(stage)
        self._resume(checkpoint)
        if self.task.may_keep_start and not self.history:
            self._validate(stage, {"epoch": 0})
        self.task.network.train()
        log, total = Curves(curves), self.optimiser.total_steps
        with progress(None, stage, "steps", total=total, initial=self.step) as bar:
            while self.step < total and not self._out_of_patience():
                epoch, done = divmod(self.step, self.epoch_steps)
                for _ in self.train(self.epoch(epoch)[done:]):
                    bar.update()
                    ends_epoch = self.step % self.epoch_steps == 0
                    if (ends_epoch or self.step % _CHECK_STEPS == 0) and not self._is_finite():
                        self._stop_at_nan(checkpoint, save)
                    if ends_epoch:
                        self._end_epoch(stage, epoch + 1)
                        log.update(self.history)
                    if checkpoint.is_due() and self._is_finite():
                        checkpoint.save(self._state())
        log.update(self.history)
        if warning := diverged(self.history):
            note(f"{stage}: {warning}; lower {stage}.learning_rate")
        if keep_checkpoint and is_main_process():  # more is to come, and may be killed
            checkpoint.save(self._state())
        self._save_best(save, output)
        if not keep_checkpoint:
            checkpoint.discard()

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Within the block, the network is the one that would be saved."""
        self.task.network.eval()
        with torch.no_grad(), self.optimiser.averaged():
            yield
        self.task.network.train()

    def _state(self) -> dict[str, Any]:
        return {
            "optimiser": self.optimiser.state_dict(),
            "tensors": [self.loss_sum, *self.best],
            "progress": (self.step, self.history, self.initial_loss, self.micro_batch.size),
        }

    def _resume(self, checkpoint: Checkpoint) -> None:
        if state := checkpoint.read():
            self.optimiser.load_state_dict(state["optimiser"])
            assign([self.loss_sum, *self.best], state["tensors"])
            self.step, self.history, self.initial_loss, self.micro_batch.size = state["progress"]
            note(f"{checkpoint.stage}: resuming at step {self.step:,}")
        if len(set(distributed.gather(self.step))) > 1:
            raise OrgtrlError(f"not every machine sees {checkpoint.path}; share the work cache")

    def _is_finite(self) -> bool:
        total = self.loss_sum + torch.nn.utils.get_total_norm(self.weights, math.inf)
        return math.isfinite(total.item())

    def _end_epoch(self, stage: str, epoch: int) -> None:
        row = {"epoch": epoch, "loss": self.loss_sum.item() / self.epoch_steps}
        self.loss_sum.zero_()
        if epoch == 1 and self.task.loss_should_fall:
            row[INITIAL_LOSS] = self.initial_loss
        self._validate(stage, row)

    def _validate(self, stage: str, row: dict[str, float]) -> None:
        with self.evaluating():
            # Every process takes the first one's score, so that all stop together.
            scores = distributed.gather(self.task.validate())[0]
            self.history.append(row := row | {name: float(v) for name, v in scores.items()})
            if self.task.metric and self._best_row() is row:
                assign(self.best, self.weights)
        note(f"{stage}: " + ", ".join(f"{k} {v:.4g}" for k, v in row.items() if k != INITIAL_LOSS))

    def _best_row(self) -> dict[str, float]:
        # Among equal scores the latest wins, except that a tie is no reason to leave the start.
        rows = self.history if self.task.may_keep_start else self.history[::-1]
        sign = -1 if self.task.lower_is_better else 1
        return max(rows, key=lambda row: np.fmax(sign * row[str(self.task.metric)], -math.inf))

    def _out_of_patience(self) -> bool:
        if not self.plan.patience or not self.history:
            return False
        return self.history[-1]["epoch"] - self._best_row()["epoch"] >= self.plan.patience

    def _save_best(self, save: Save, folder: Path) -> None:
        if self.task.metric:
            assign(self.weights, self.best)
        if is_main_process():
            save(folder, self.history)

    def _stop_at_nan(self, checkpoint: Checkpoint, save: Save) -> None:
        kept = ""
        if self.task.metric and self.history:
            self._save_best(save, checkpoint.path.with_suffix(""))
            kept = f"; the best model so far is in {checkpoint.path.with_suffix('')}"
        raise OrgtrlError(
            f"the loss became NaN by step {self.step:,}; "
            f"lower {checkpoint.stage}.learning_rate{kept}"
        )
