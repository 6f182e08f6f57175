"""The paper's handwriting study, and a study of the latent, on scripted demonstrations."""
