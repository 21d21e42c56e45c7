"""The training loop that the teacher, the captioner and self-critical training share."""
