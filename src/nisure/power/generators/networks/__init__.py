"""The GANs' PyTorch side. A "maker" is a GAN's generator network; conditions are a one, then the tags' indicators."""
