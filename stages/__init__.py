"""One script for each stage of dvc.yaml. From the project root: `python -m stages.train`."""
