"""Training the captioner: by likelihood with the teacher, and then by reward."""
