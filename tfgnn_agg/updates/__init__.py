"""The graph updates, each written once as a mixin that is handed its Keras generation."""
