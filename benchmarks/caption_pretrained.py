"""`pretrained` against `transformers`: from file to text, and on the very same frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

import orgtrl
from benchmarks.clips import write_clip
from benchmarks.measure import (
    Context,
    Results,
    race,
    require_agreement,
    result,
    seconds,
    without_cudnn_attention,
)
from benchmarks.vision_language import chat, default_model, stock
from orgtrl.generation.generator import Generator
from orgtrl.models.vision_language.model import STREAM, VisionLanguageModel
from orgtrl.video import tasks
from orgtrl.video.sampling import Sampling

_TOKENS = 10  # both sides write this many, about as many as a caption has


def run(context: Context) -> Results:
    folder, about = default_model(context)
    count = 64 if context.on_gpu else 8
    clip = context.scratch / "clip.mp4"
    write_clip(clip)  # ten seconds, as MSVD's clips are on average
    captioner = orgtrl.load(folder)
    assert isinstance(captioner.model, VisionLanguageModel)
    captioner.model = ours = replace(captioner.model, one_sentence=False, max_tokens=_TOKENS)
    captioner._generator = Generator(ours)
    model, processor = stock(folder, context.device)
    keyframes = ours.recipes[STREAM]["keyframes"]

    def generate(inputs: Any) -> Tensor:
        lengths = {"min_new_tokens": _TOKENS, "max_new_tokens": _TOKENS, "use_cache": True}
        more = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        outputs = model.generate(**inputs.to(model.device, model.dtype), **lengths, **more)
        processor.batch_decode(outputs.sequences[:, -_TOKENS:])
        return outputs.logits[0]

    def on_our_frames(videos: int) -> Tensor:
        """In one batch, which is its quickest."""
        side = ours.network.family.side
        samples = [next(tasks.sample(clip, False, keyframes, Sampling())) for _ in range(videos)]
        images = [[Image.fromarray(f).resize((side, side)) for f in s.stills()] for s in samples]
        text = [chat("<image>" * keyframes, ours.prompt)] * videos
        return generate(processor(text=text, images=images, return_tensors="pt"))

    visual = torch.from_numpy(captioner.caption(clip).features[STREAM]["features"])[None]
    found = ours.inference({STREAM: visual.to(context.device)}).first
    check_first_token(found, on_our_frames(1))

    few = count // 4
    sides = (
        lambda: list(captioner.caption_many([clip] * count)),
        lambda: on_our_frames(count),
        lambda: [generate(_as_the_card(clip, ours.prompt, processor)) for _ in range(few)],
    )
    if context.on_gpu:  # a GPU's first call at each shape is slow, so each side is warmed up
        our_time, *theirs = race(*sides, *map(without_cudnn_attention, sides[1:]), rounds=1)
        same, card = min(theirs[0::2]), min(theirs[1::2])
    else:
        our_time, same, card = map(seconds, sides)
    our_rate, same_rate = count / our_time, count / same
    yield "caption_pretrained", result(our_rate, few / card, "videos/s", **about)
    yield "caption_pretrained_same_frames", result(our_rate, same_rate, "videos/s", **about)


def check_first_token(our_log_probs: Tensor, their_logits: Tensor) -> None:
    ours, theirs = our_log_probs.exp(), their_logits.float().softmax(-1)
    require_agreement("the first token's probabilities", float((ours - theirs).abs().sum()), 0.15)


def _as_the_card(clip: Path, prompt: str, processor: Any) -> Any:
    """A frame for each second, as the processor samples them."""
    from transformers.video_utils import load_video

    sample = processor.video_processor.sample_frames
    frames, metadata = load_video(str(clip), backend="pyav", sample_indices_fn=sample)
    return processor(
        text=[chat(" <video>", prompt)],
        videos=[[frames]],
        video_metadata=[[metadata]],
        do_sample_frames=False,
        return_tensors="pt",
    )
