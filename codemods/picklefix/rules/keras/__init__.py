"""The rules for what a Keras model writes into its config."""
