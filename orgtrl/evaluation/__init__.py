"""Scores as the field reports them, through pycocoevalcap, and how sure they are."""
