"""One script for each stage of dvc.yaml. Run one from the project root: `python -m stages.train`."""
