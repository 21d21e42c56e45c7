# Edit a value, or run `orgtrl configure`, and `dvc repro` reruns what it affects.
# docs/params.md describes every key.

dataset:
  format: demo                          # demo, msvd, msrvtt, vatex or table
  videos: data/raw/videos               # a folder; the demo draws its own
  annotations: data/raw/annotations     # a file, or a folder of the dataset's files
  max_words: auto                       # auto is the paper's limit; a table's are not cut
  punctuation: auto                     # keep or remove; auto goes by the dataset
  min_count: 2                          # uses that put a word into the vocabulary
  max_vocabulary: all                   # or how many of the commonest words to keep
  columns: auto                         # or name them, as in video=file,caption=text
  bare_videos: false                    # train on videos without a caption too; the teacher writes theirs

frames:
  keyframes: 3

# A source is a hub name, a local path, or `random` (for tests and benchmarks only).
appearance:
  backend: transformers                 # timm, transformers, precomputed or none
  source: google/siglip2-base-patch16-224
  int8: false                           # 8 bits, on an x86 CPU without bfloat16
  min_change: 0.0                       # keyframes that differ by less share their features

motion:
  backend: xclip                        # resnext3d, xclip, precomputed or none
  source: microsoft/xclip-base-patch32

objects:
  backend: detr                         # detectron2, torchvision, detr, precomputed or none
  source: facebook/detr-resnet-50
  count: 5                              # for each keyframe
  short_side: 224                       # pixels that the detector sees

# With this on and appearance off, the captioner is this vision-language model with an adapter.
# With both on, it is the teacher, and teacher.model names it too.
visual_tokens:
  backend: none                         # transformers or none
  source: none                          # a SmolVLM2 or Qwen3-VL model

teacher:
  model: distilbert/distilbert-base-uncased  # a hub name, a folder, or none
  epochs: 2
  learning_rate: 0.0001
  batch_size: 32
  seed: 0
  context: earlier                      # the words that a BERT sees: earlier, or both sides
  keyframes: 3                          # that a vision-language model sees

soft_targets:
  top_k: 50
  temperature: 1.5                      # Te
  renormalise: false                    # scale the top k to add up to 1
  written_captions: 0                   # a teacher that sees writes until each video has this many

model:
  graph: complete                       # complete, partial, or none for no objects at all
  neighbours: 5                         # the graph's top k, or all
  mask_repeated_frames: false           # in the graph, a repeated keyframe offers no neighbours
  hidden_size: 256
  embedding_size: 128
  dropout: 0.2
  standardise: true                     # features, by the training videos' mean and deviation
  layer_norm: false                     # on the projected features, in place of a ReLU
  feature_noise: 0.0                    # added to the features in training
  word_prior: none                      # the SigLIP model of the appearance features, or none
  concepts: false                       # with word_prior, the top-scoring words are an input too

adapter:
  rank: 8                               # LoRA's
  prompt: What is happening? Answer in one short sentence.

train:
  kl_weight: 0.3                        # lambda; 0 turns TRL off
  epochs: 12
  patience: 0                           # epochs without a better validation CIDEr; 0 never stops
  seed: 0
  batch_size: 32                        # captions, over all processes
  min_epoch_steps: 0                    # a small dataset gets smaller batches, to have this many
  captions_per_video: 4                 # in a batch
  learning_rate: 0.002
  schedule: cosine                      # constant or cosine
  word_vectors: none                    # a GloVe file, stanfordnlp/glove, spacy:NAME, or none
  weight_decay: 0.0
  weight_average: 0.0                   # decay of a moving average of the weights; 0 keeps none
  clip_norm: 0.0                        # the gradient's greatest length; 0 never clips
  init_from: none                       # a model folder to go on from

self_critical:
  epochs: 0                             # 0 passes the trained model through
  learning_rate: 5e-05
  batch_size: 32                        # videos, over all processes
  samples: 5                            # for each video
  seed: 0

predict:
  beam_size: 5
  length_penalty: 0.0                   # a caption's log-probability is divided by length**this
  samples: 0                            # these two turn on consensus decoding
  neighbours: 0                         # they put the training captions into the model
  neighbour_weight: 0.3                 # the neighbours' share of the vote
  neighbour_votes: equal                # or regression, which weighs each neighbour
  missing_videos: false                 # training videos without a file are neighbours too
