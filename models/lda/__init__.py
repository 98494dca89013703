"""Latent Dirichlet allocation, which the Topic2Vec paper takes its topics from."""
