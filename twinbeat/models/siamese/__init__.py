"""The network behind the `siamese` model, its loss and its training."""
