"""`transformers` models against their own processors and tokenizers."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

from orgtrl.datasets.vocabulary import SPECIALS, Vocabulary
from orgtrl.features.backbones.appearance.transformers import Network
from orgtrl.system.errors import OrgtrlError
from orgtrl.training.image_text import word_embeddings
from orgtrl.training.requirements import check_word_prior
from tests.test_backbones import backbone

LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
LAYERS["num_attention_heads"] = 2
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
FRAMES = np.random.default_rng(0).integers(256, size=(2, 75, 50, 3), dtype=np.uint8)


def tiny_model(name):
    import transformers as hf

    square, short = {"height": 32, "width": 32}, {"shortest_edge": 32}
    both = {"text_config": LAYERS | {"vocab_size": 64}, "vision_config": VISION}
    if name == "resnet":
        model = hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=8, **STAGES))
        return model, model.resnet, hf.ConvNextImageProcessor(size=short, crop_pct=0.875)
    if name == "convnext":
        model = hf.ConvNextModel(hf.ConvNextConfig(num_stages=2, **STAGES))
        return model, model, hf.ConvNextImageProcessor(size=short, crop_pct=0.7)
    if name == "deit":
        model = hf.DeiTModel(hf.DeiTConfig(**VISION))
        return (
            model,
            model,
            hf.DeiTImageProcessor(size={"height": 40, "width": 40}, crop_size=square),
        )
    if name == "clip":
        model = hf.CLIPModel(hf.CLIPConfig(**both))
        return model, model.vision_model, hf.CLIPImageProcessor(size=short, crop_size=square)
    model = hf.SiglipModel(hf.SiglipConfig(**both))
    return model, model.vision_model, hf.SiglipImageProcessor(size=square)


@torch.no_grad()
@pytest.mark.parametrize("name", ["resnet", "convnext", "deit", "clip", "siglip", "siglip_joint"])
def test_features_are_those_of_the_models_own_processor(name, tmp_path):
    import transformers as hf

    model, tower, processor = tiny_model(name)
    model.eval().save_pretrained(tmp_path)
    if name == "siglip_joint":  # saved with a tokenizer, its settings go into another file
        hf.SiglipProcessor(processor, hf.BertTokenizer()).save_pretrained(tmp_path)
        assert not (tmp_path / "preprocessor_config.json").exists()
    else:
        processor.save_pretrained(tmp_path)
    pixels = processor([*map(Image.fromarray, FRAMES)], return_tensors="pt")["pixel_values"]
    ours = backbone("transformers", tmp_path)
    found = ours.preprocess(torch.from_numpy(FRAMES))
    torch.testing.assert_close(found, pixels)
    expected = tower(pixel_values=pixels).pooler_output.flatten(1)
    torch.testing.assert_close(ours(found[:, None])["features"], expected, atol=1e-4, rtol=1e-4)


def test_an_earlier_recipe_keeps_the_frames_that_its_model_learnt_from(tmp_path):
    model, _, processor = tiny_model("resnet")
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    ours = Network(tmp_path, None)
    ours.keep_to({"backend": "transformers"})
    squashed = Image.fromarray(FRAMES[0]).resize((32, 32), processor.resample)
    expected = (np.array(squashed) / 255 - processor.image_mean) / processor.image_std
    found = ours.preprocess(torch.from_numpy(FRAMES))[0].permute(1, 2, 0)
    assert np.abs(found.numpy() - expected).mean() < 0.01  # cropped, it would be 0.2


def test_siglip_1_embeds_words_through_its_sentencepiece_tokenizer(tmp_path, monkeypatch):
    import sentencepiece
    import transformers as hf

    monkeypatch.setenv("ORGTRL_PRECISION", "float32")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a red box", "a blue dog"]),
        model_writer=(pieces := io.BytesIO()),
        model_type="char",
        minloglevel=2,
    )
    (tmp_path / "spiece.model").write_bytes(pieces.getvalue())
    tokenizer = hf.SiglipTokenizer(str(tmp_path / "spiece.model"))
    model = tiny_model("siglip")[0].eval()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    found = word_embeddings(
        str(tmp_path / "model"), Vocabulary([*SPECIALS, "red", "dog"], 9, False)
    )
    ids = tokenizer(["red", "dog"], padding="max_length", return_tensors="pt")["input_ids"]
    torch.testing.assert_close(found[-2:], model.text_model(ids).pooler_output)
    assert not torch.equal(found[-1], found[-2])

    monkeypatch.setattr("orgtrl.training.image_text._embed", None)  # each word is in the cache
    again = word_embeddings(str(tmp_path / "model"), Vocabulary([*SPECIALS, "dog"], 9, False))
    assert torch.equal(again[-1], found[-1])


def test_only_siglip_passes_as_the_word_prior(models):
    check_word_prior(str(models / "siglip"))
    with pytest.raises(OrgtrlError, match="is a xclip model; name a SigLIP model"):
        check_word_prior(str(models / "xclip"))
