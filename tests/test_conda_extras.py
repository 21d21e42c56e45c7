"""Against the real detectron2 and spaCy. `.ci/detectron2` makes the environment that has them."""

import pickle

import numpy as np
import pytest
import torch

from orgtrl.training.word_vectors import read_word_vectors
from tests.test_backbones import backbone


@torch.no_grad()
def test_objects_are_detectron2s_own_detections(tmp_path):
    pytest.importorskip("detectron2")
    from detectron2.checkpoint import DetectionCheckpointer

    model = backbone("detectron2", "random").model
    heads = model.roi_heads
    torch.manual_seed(0)
    arrays = {name: value.numpy().copy() for name, value in model.state_dict().items()}
    for name in arrays:  # so that folding the norms has work to do, and the scores differ
        if ".norm." in name:
            arrays[name] += 0.1 * torch.rand(arrays[name].shape).numpy()
    arrays["roi_heads.box_predictor.cls_score.weight"] *= 100
    arrays["roi_heads.box_predictor.bbox_pred.weight"] *= 100
    path = tmp_path / "model_final.pkl"
    path.write_bytes(pickle.dumps({"model": arrays, "__author__": "test"}, protocol=2))
    DetectionCheckpointer(model).load(str(path))

    ours = backbone("detectron2", path, 150)
    ours.accelerate(torch.device("cpu"))
    frames = torch.randint(256, (2, 150, 200, 3), dtype=torch.uint8)
    found = ours(ours.preprocess(frames)[:, None])

    heads.box_predictor.test_score_thresh = 0
    for n, frame in enumerate(frames):
        theirs = model([{"image": frame.flip(-1).permute(2, 0, 1).float()}])[0]["instances"]
        boxes = found["boxes"][n] * torch.tensor([200, 150, 200, 150])
        distances, rows = torch.cdist(boxes, theirs.pred_boxes.tensor, p=1).min(1)
        assert (
            found["mask"][n].all()
            and distances.max() < 0.05
            and rows[0] == 0
            and len(set(rows.tolist())) == 5
        )
        # A feature belongs to its box if the classifier gives it that detection's score.
        scores = heads.box_predictor(found["features"][n])[0].softmax(1)[
            range(5), theirs.pred_classes[rows]
        ]
        torch.testing.assert_close(scores, theirs.scores[rows], rtol=1e-3, atol=0)


def test_spacy_vectors():
    pytest.importorskip("en_core_web_lg")
    vectors = read_word_vectors("spacy:en_core_web_lg", ["dog", "puppy", "piano", "qzxqzxq"], 300)
    dog, puppy, piano = (vector / np.linalg.norm(vector) for vector in vectors.values())
    assert list(vectors) == ["dog", "puppy", "piano"] and dog @ puppy > dog @ piano + 0.3
