"""The conditional variational auto-encoder: its data, training, fine-tuning and file."""
