# `modern` on a larger encoder, with more samples. Its features take five times as long.
dataset: {max_vocabulary: 3000}
frames: {keyframes: 8}
appearance: {backend: transformers, source: google/siglip2-large-patch16-256}
motion: {backend: none, source: none}
objects: {backend: none, source: none}
teacher: {model: none}
model:
  graph: none
  hidden_size: 384
  embedding_size: 192
  dropout: 0.4
  standardise: true
  layer_norm: true
  feature_noise: 1.0
  word_prior: google/siglip2-large-patch16-256
  concepts: true
train:
  kl_weight: 0.0
  epochs: 12
  patience: 3
  batch_size: 256
  min_epoch_steps: 48
  learning_rate: 0.003
  weight_average: 0.999
predict:
  samples: 512
  neighbours: auto
  neighbour_weight: 0.7
  neighbour_votes: regression
  missing_videos: true
