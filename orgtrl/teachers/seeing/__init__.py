"""A teacher that sees: a vision-language model, tuned on the captions, teaches the paper's network.

It would recite a caption that it was tuned on. So two more adapters are tuned, each on half of the
videos, and a video with captions is taught by the one that never saw it.
"""
