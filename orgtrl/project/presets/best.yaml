# A larger encoder, and more samples. Its features take five times as long.
base: modern
appearance: {source: google/siglip2-large-patch16-256, int8: true}
model: {word_prior: google/siglip2-large-patch16-256}
predict: {samples: 512}
