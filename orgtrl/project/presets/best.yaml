# A larger encoder, and more samples. In 8 bits, two cores extract a benchmark's frames in hours.
base: modern
appearance: {source: google/siglip2-large-patch16-256, int8: true}
model: {word_prior: google/siglip2-large-patch16-256}
predict: {samples: 512}
