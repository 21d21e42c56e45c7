"""Pages that open offline as one file: the report of a run, and the explanation of a caption."""
