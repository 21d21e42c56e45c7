# The network of `modern`, from a few hundred captions and many videos without any.
dataset: {max_vocabulary: 3000, bare_videos: true}
frames: {keyframes: 8}
appearance: {backend: transformers, source: google/siglip2-base-patch16-224}
motion: {backend: none, source: none}
objects: {backend: none, source: none}
visual_tokens: {backend: transformers, source: HuggingFaceTB/SmolVLM2-500M-Video-Instruct}
teacher:
  model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
  epochs: 2
  learning_rate: 0.0006
  batch_size: 8
soft_targets: {temperature: 1.0, renormalise: true, written_captions: 8}
model:
  graph: none
  hidden_size: 384
  embedding_size: 192
  dropout: 0.4
  standardise: true
  layer_norm: true
  feature_noise: 1.0
  word_prior: google/siglip2-base-patch16-224
  concepts: true
train:
  kl_weight: 0.7
  epochs: 5
  patience: 0
  min_epoch_steps: 48
  learning_rate: 0.004
  schedule: cosine
predict: {length_penalty: 0.5, samples: 192}
