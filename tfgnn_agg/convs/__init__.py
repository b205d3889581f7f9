"""The convolutions, each written once as a mixin on raw weights. Nothing here imports Keras."""
