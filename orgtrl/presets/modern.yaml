# The best captions that we get from hub-hosted backbones. docs/results.md has what each part adds.
frames: {keyframes: 8}
appearance: {backend: transformers, source: google/siglip2-base-patch16-224}
motion: {backend: none, source: none}
objects: {backend: none, source: none}
teacher: {model: none}
model:
  graph: none
  dropout: 0.4
  standardise: true
  feature_noise: 1.0
  word_prior: google/siglip2-base-patch16-224
train:
  kl_weight: 0.0
  epochs: 24
  patience: 0
  batch_size: 512
  min_epoch_steps: 24
  learning_rate: 0.002
  weight_decay: 0.2
  weight_average: 0.998
predict: {samples: 256, neighbours: 50, neighbour_weight: 0.4}
