# Each stage depends on its fingerprint: its params, the installed code that it imports, the
# libraries under that, and the content of the files that its params name.
stages:
  fingerprint:
    cmd: python -m stages.fingerprint
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/fingerprints: {persist: true}

  prepare:
    cmd: python -m stages.prepare
    deps: [data/fingerprints/prepare.json]
    outs: [data/dataset, data/demo]

  frames:
    cmd: python -m stages.frames
    deps: [data/fingerprints/frames.json, data/dataset/videos.json]
    outs: [data/frames.json]

  appearance:
    cmd: python -m stages.appearance
    deps: [data/fingerprints/appearance.json, data/frames.json]
    outs: [data/features/appearance.zarr]

  motion:
    cmd: python -m stages.motion
    deps: [data/fingerprints/motion.json, data/frames.json]
    outs: [data/features/motion.zarr]

  objects:
    cmd: python -m stages.objects
    deps: [data/fingerprints/objects.json, data/frames.json]
    outs: [data/features/objects.zarr]

  visual_tokens:
    cmd: python -m stages.visual_tokens
    deps: [data/fingerprints/visual_tokens.json, data/frames.json, data/dataset/videos.json]
    outs: [data/features/visual_tokens.zarr]

  teacher:
    cmd: python -m stages.teacher
    deps:
      - data/fingerprints/teacher.json
      - data/dataset/vocabulary.json
      - data/dataset/train.json
      - data/dataset/val.json
      - data/features/visual_tokens.zarr
    outs: [data/teacher]
    plots:
      - reports/curves/teacher: {x: step, x_label: epoch}

  soft_targets:
    cmd: python -m stages.soft_targets
    deps:
      - data/fingerprints/soft_targets.json
      - data/dataset/vocabulary.json
      - data/dataset/train.json
      - data/dataset/bare.json
      - data/features/visual_tokens.zarr
      - data/teacher
    outs: [data/soft_targets.zarr]

  train:
    cmd: python -m stages.train
    deps:
      - data/fingerprints/train.json
      - data/dataset/vocabulary.json
      - data/dataset/train.json
      - data/dataset/val.json
      - data/features
      - data/soft_targets.zarr
    outs: [data/trained]
    plots:
      - reports/curves/train: {x: step, x_label: epoch}

  self_critical:
    cmd: python -m stages.self_critical
    deps:
      - data/fingerprints/self_critical.json
      - data/dataset/train.json
      - data/dataset/val.json
      - data/features
      - data/trained
    outs: [data/tuned]
    plots:
      - reports/curves/self_critical: {x: step, x_label: epoch}

  predict:
    cmd: python -m stages.predict
    deps: [data/fingerprints/predict.json, data/dataset, data/features, data/tuned]
    outs: [data/model, reports/predictions.json, reports/val_predictions.json]

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/fingerprints/evaluate.json
      - data/dataset
      - data/frames.json
      - data/features
      - data/model/config.json
      - reports/predictions.json
      - reports/val_predictions.json
    outs: [reports/coverage.json, reports/statistics.json]
    metrics:
      - reports/metrics.json: {cache: false}

  report:
    cmd: python -m stages.report
    deps:
      - data/fingerprints/report.json
      - data/dataset
      - data/frames.json
      - data/features
      - data/soft_targets.zarr
      - data/model
      - reports/coverage.json
      - reports/statistics.json
    outs: [reports/index.html]
