# A larger encoder, in 8 bits where that is quicker, and more samples.
base: modern
appearance: {source: google/siglip2-large-patch16-256, int8: true}
model: {word_prior: google/siglip2-large-patch16-256}
predict: {samples: 512}
